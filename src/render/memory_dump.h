/* The samples of `mem report -D`, one on each line. */
#pragma once

#include "profile/filter.h"

struct memory_dump_options {
	const struct filter *filter;
	const char *separator; /* or NULL */
	bool physical, page_size, hide_unresolved;
};

FALLIBLE struct error *memory_dump_print(struct output *out, struct recording *recording,
					 const struct memory_dump_options *options);
