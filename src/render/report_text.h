/* A table as perf's text report shows it. */
#pragma once

#include "render/call_graph.h"

struct report_style {
	struct graph_options graph;
	struct key_style keys;
	const char *separator; /* between columns, or NULL for aligned text */
	int_vector widths; /* of the leading columns; 0 leaves one as it is */
	double least_percent;
	const char *symbol_part; /* only rows whose symbol contains this, if set */
	const char *time_slices; /* to name in the heading */
	bool quiet; /* rows only */
};

/* The lines such as "# dso: libc.so.6", for columns that a filter of one name makes needless. */
void report_print_elided(struct output *out, const struct query *query,
			 const struct filter *filter);
/* With `forced_group`, the events were not recorded as a group. */
void report_print_table(struct output *out, const struct table *table,
			const struct report_style *style, bool forced_group);
void report_print_tip(struct output *out, const struct header *header);
