/* The call graph under a row of a report, in perf's four styles. */
#pragma once

#include "profile/call_tree.h"

enum graph_style { GRAPH_ABSOLUTE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED, GRAPH_NONE };
enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };
enum graph_order { ORDER_UNSET, ORDER_CALLER, ORDER_CALLEE };

struct graph_options {
	enum graph_style style;
	enum graph_value value;
	enum graph_order order;
	enum branch_key key;
	double least_percent;
	u32 most_branches; /* 0 for all */
	bool omit_own_frame; /* the row already names it */
	const char *separator; /* between folded frames */
};

/* The argument of -g, such as "fractal,1.5,callee", over the options as they stand. */
FALLIBLE struct error *graph_options_parse(struct graph_options *options, const char *text);

/* `tree` is scratch space, which one thread may use for row after row. */
void call_graph_print(struct output *out, const struct graph_options *options,
		      const struct table *table, const struct row *row, struct call_tree *tree);

/* Its parts, for the browser. */
void call_graph_build(struct call_tree *tree, const struct graph_options *options,
		      const struct table *table, const struct row *row);
void graph_print_value(struct output *out, const struct graph_options *options, u64 period,
		       u64 samples, u64 total);
void frame_print_name(struct output *out, const struct frame *frame);
/* With its line, if the branches are by address or by line. */
void graph_print_frame(struct output *out, enum branch_key key, const struct frame *frame);

/* The least share of the total that a row needs to have a graph. */
static inline double graph_row_threshold(const struct graph_options *options)
{
	return options->style == GRAPH_FRACTAL ? 0 : options->least_percent;
}
