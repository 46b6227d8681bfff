/* The `record` command, for the others that record. */
#pragma once

#include "cmd/sampling.h"

struct record_settings {
	struct sampling_settings sampling;
	const char *zstd_level, *clock, *debuginfod, *branches;
	bool no_cache, any_branches;
	bool data, cpu, identifier, weight, physical, data_page_size, code_page_size;
};

extern const struct option record_options[];

FALLIBLE struct error *record_run(struct invocation *invocation, void *settings);
