/* The files of one recording: a single one, or with --switch-output one after another. */
#pragma once

#include "capture/options.h"
#include "perfdata/writer.h"

/* The caller sets the options. */
struct output_files {
	const struct capture_options *options;
	text_vector kept; /* the finished files, oldest first */
	u64 began;
	bool has_claim;
	int claim; /* keeps the output's name ours from one file to the next */
};

static inline bool output_files_are_several(const struct capture_options *options)
{
	return options->switches_on_signal || options->switch_size || options->switch_interval;
}

/* Whether the file in hand, which has this size, is full or old enough. */
bool output_files_switch_is_due(struct output_files *files, u64 size);
FALLIBLE struct error *output_files_begin_one(struct output_files *files, struct header *header,
					      struct writer **writer);
/* Gives the file that has just been closed its lasting name, and removes any that are too many. */
FALLIBLE struct error *output_files_finish_one(struct output_files *files, bool last,
					       const char **name);
void output_files_free(struct output_files *files);
