/* Writes a recording again, with more in it or less. */
#pragma once

#include "hwtrace/itrace.h"
#include "replay/recording.h"

struct inject_options {
	const char *output;
	const struct itrace *itrace; /* NULL to copy a trace as it is */
	bool strip, jit, unwind;
	bool build_ids, all_build_ids;
};

/* The recording needs READ_TWICE. With `itrace`, one that has no trace is just copied. */
FALLIBLE struct error *inject(struct recording *recording, const struct inject_options *options);
