/* The options of `record` that say where a recording goes, and how much of it. */
#pragma once

#include "capture/options.h"
#include "cmd/command.h"

struct output_settings {
	const char *path, *zstd_level, *most_size, *switching, *debuginfod;
	int most_files;
	enum choice time_span;
	bool no_cache, no_build_ids, all_build_ids, dated_names, overwrite, unbuffered;
};

extern const struct option output_options[];

FALLIBLE struct error *output_settings_parse(const struct invocation *invocation,
					     struct output_settings *settings,
					     struct capture_options *capture);
