/* `report --total-cycles` and `diff -c cycles`. */
#pragma once

#include "cmd/input.h"

struct block_question {
	struct input_settings input;
	const struct filter_options *filters;
	const char *event; /* or NULL */
	double least_percent;
	bool quiet;
};

FALLIBLE struct error *block_report(const struct invocation *invocation,
				    const struct block_question *question);
FALLIBLE struct error *block_diff(const struct invocation *invocation,
				  const struct block_question *question, const word_list *paths);
