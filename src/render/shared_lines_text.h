/* The text of `c2c report`. */
#pragma once

#include "analysis/shared_lines.h"

struct sharing_style {
	const char *user_keys; /* as typed */
	int node_detail; /* 0 for numbers, 1 with shares, 2 with CPUs */
	bool only_sums, full_names, without_source;
};

void shared_lines_print(struct output *out, const struct header *header,
			const struct shared_lines *lines, const struct sharing_style *style);
/* The first two tables, and the heading of any. */
void sharing_sums_print(struct output *out, const struct shared_lines *lines);
void sharing_heading_print(struct output *out, const char *title);
