/* A table as perf's text report shows it. */
#pragma once

#include "render/call_graph.h"
#include "render/cells.h"

struct report_style {
	struct graph_options graph;
	struct cell_style cells;
	double least_percent;
	u64 least_samples;
	size_t most_rows; /* 0 for all */
	const char *symbol_part; /* only rows whose symbol contains this, if set */
	const char *time_slices; /* to name in the heading */
	bool color;
	bool quiet; /* rows only */
};

/* The lines such as "# dso: libc.so.6", for columns that a filter of one name makes needless. */
void report_print_elided(struct output *out, const struct query *query,
			 const struct filter *filter);
/* Sets the limit for rows and branches, from a text such as "0.5" or "2%". */
FALLIBLE struct error *report_parse_limit(struct report_style *style, const char *text);
bool report_shows_row(const struct report_style *style, const struct table *table,
		      const struct row *row);
void report_print_table(struct output *out, struct table *table, const struct report_style *style);
void report_print_tip(struct output *out, const struct header *header);
