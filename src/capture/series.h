/* The files of one recording: a single one, or with --switch-output one after another. */
#pragma once

#include "capture/options.h"

/* The caller sets the options. */
struct series {
	const struct capture_options *options;
	text_vector kept; /* the finished files, oldest first */
	u64 began;
};

static inline bool series_switches(const struct capture_options *options)
{
	return options->switches_on_signal || options->switch_size || options->switch_interval;
}

/* Whether the file in hand, which has this size, is full or old enough. */
bool series_is_due(struct series *series, u64 size);
/* Gives the file that has just been closed its lasting name, and removes any that are too many. */
FALLIBLE struct error *series_finish_file(struct series *series, const char **name);
