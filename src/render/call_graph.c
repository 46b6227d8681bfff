#include "render/call_graph.h"

#include "base/text.h"

#define MARGIN 12
#define LEVEL_WIDTH 11
/* Deeper ones are numbered, or the text would grow with the square of a recursion's depth. */
#define MOST_INDENTED_LEVELS 127

static int index_of(const char *word, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (!strncasecmp(words[i], word, strlen(word)))
			return i;
	return -1;
}

struct error *graph_options_parse(struct graph_options *options, const char *text)
{
	static const char *const styles[] = { "graph", "fractal", "flat", "folded", "none", NULL };
	static const char *const orders[] = { "caller", "callee", NULL };
	static const char *const values[] = { "percent", "period", "count", NULL };
	static const char *const keys[] = { "function", "address", "srcline", NULL };
	SCOPED(text_vector_free) text_vector words = { 0 };
	bool has_threshold = false;
	double number;

	text_split(text, ",", &words);
	vector_foreach(word, &words) {
		if (index_of(*word, styles) >= 0) {
			options->style = (enum graph_style)index_of(*word, styles);
		} else if (index_of(*word, orders) >= 0) {
			options->order = ORDER_CALLER + (enum graph_order)index_of(*word, orders);
		} else if (index_of(*word, values) >= 0) {
			options->value = (enum graph_value)index_of(*word, values);
		} else if (text_to_double(*word, &number) && number >= 0 && number < UINT32_MAX) {
			if (has_threshold)
				options->most_branches = (u32)number;
			else
				options->least_percent = MIN(number, 101);
			has_threshold = true;
		} else if (index_of(*word, keys) >= 0) {
			options->key = (enum branch_key)index_of(*word, keys);
		} else {
			return error_usage("-g does not support '%s'. It takes a style (graph, "
					   "fractal, flat, folded, none), a threshold in percent,\n"
					   "a number of branches, an order (caller, callee), a key "
					   "(function, address, srcline) and a value (percent, "
					   "period, count).",
					   *word);
		}
	}
	return NULL;
}

struct printer {
	struct output *out;
	const struct graph_options *options;
	const struct call_tree *tree;
	struct output prefix; /* the margin, and a column for each level above */
};

void graph_print_value(struct output *out, const struct graph_options *options, u64 period,
		       u64 samples, u64 total)
{
	if (options->value == VALUE_PERCENT)
		output_printf(out, "%.2f%%", percent_of(period, total));
	else
		output_decimal(out, options->value == VALUE_PERIOD ? period : samples, 0, ' ');
}

void graph_print_frame(struct output *out, enum branch_key key, const struct frame *frame)
{
	if (frame->name)
		output_text(out, frame->name);
	else
		output_printf(out, "%#llx", frame->ip);
	if (key && frame->name && frame->line && *frame->file)
		output_printf(out, " %s", frame->line);
	else if (key && frame->name && frame->location && frame->location->symbol)
		output_printf(out, " +%llu", frame->location->offset);
	output_text(out, frame->remark ?: "");
	output_text(out, frame->inlined ? INLINED_SUFFIX : "");
}

void frame_print_name(struct output *out, const struct frame *frame)
{
	graph_print_frame(out, BRANCH_BY_FUNCTION, frame);
}

static void print_name(const struct printer *printer, const struct call_node *node, u32 index)
{
	graph_print_frame(printer->out, printer->tree->key,
			  call_node_frame(printer->tree, node, index));
}

static void start_line(const struct printer *printer, const char *text)
{
	const struct output *prefix = &printer->prefix;
	size_t level = (prefix->length - MARGIN) / LEVEL_WIDTH;

	if (level > MOST_INDENTED_LEVELS)
		output_printf(printer->out, "%*s[level %zu] %.*s", MARGIN, "", level, LEVEL_WIDTH,
			      prefix->data + prefix->length - LEVEL_WIDTH);
	else
		output_bytes(printer->out, prefix->data, prefix->length);
	output_text(printer->out, text);
}

static void print_frames(const struct printer *printer, const struct call_node *node, u32 from)
{
	for (u32 i = from; i < node->length; i++) {
		start_line(printer, "");
		print_name(printer, node, i);
		output_char(printer->out, '\n');
	}
}

/* `total` is what the percentages of the node's children are of. */
static void print_branches(struct printer *printer, const struct call_node *node, u64 total)
{
	bool fractal = printer->options->style == GRAPH_FRACTAL;
	u32 count = MIN(node->child_count, printer->options->most_branches ?: UINT32_MAX);
	u64 rest = total, rest_samples = node->samples - node->own_samples;

	for (const struct call_node *child = node->children; child < node->children + count;
	     child++) {
		rest -= child->period;
		rest_samples -= child->samples;
		bool more = child + 1 < node->children + node->child_count || (fractal && rest);

		start_line(printer, "|          \n");
		start_line(printer, more ? "|--" : " --");
		graph_print_value(printer->out, printer->options, child->period, child->samples,
				  total);
		output_text(printer->out, "--");
		print_name(printer, child, 0);
		output_char(printer->out, '\n');

		output_padded(&printer->prefix, more ? "|" : " ", -LEVEL_WIDTH);
		print_frames(printer, child, 1);
		print_branches(printer, child, fractal ? child->period - child->own_period : total);
		printer->prefix.length -= LEVEL_WIDTH;
	}
	if (fractal && rest && rest != total) {
		start_line(printer, " --");
		graph_print_value(printer->out, printer->options, rest, rest_samples, total);
		output_text(printer->out, "--[...]\n");
	}
}

static void print_graph(struct printer *printer, u64 row_period, u64 total)
{
	const struct call_node *node = &printer->tree->root;
	size_t written = printer->out->length;

	output_repeat(&printer->prefix, ' ', MARGIN);
	/* A trunk that holds the row's whole weight needs no percentage. */
	if (node->child_count == 1 && node->children->period == row_period) {
		u32 first = printer->options->omit_own_frame;
		struct call_node trunk = *node->children;

		node = node->children;
		trunk.length = MIN(trunk.length,
				   first + (printer->options->most_branches ?: trunk.length));
		if (first < trunk.length) {
			start_line(printer, "|\n");
			start_line(printer, "---");
			print_name(printer, node, first);
			output_char(printer->out, '\n');
			output_repeat(&printer->prefix, ' ', 3);
			print_frames(printer, &trunk, first + 1);
		}
	}
	print_branches(printer, node,
		       printer->options->style == GRAPH_FRACTAL ? row_period : total);
	if (printer->out->length > written)
		output_char(printer->out, '\n');
}

/* A node at which stacks end, with the way back to the root. */
struct ending {
	const struct call_node *node;
	const struct ending *above;
	size_t order;
};

typedef VECTOR(const struct ending *) ending_vector;

static void find_endings(const struct call_tree *tree, const struct ending *here,
			 struct arena *arena, ending_vector *endings)
{
	for (u32 i = 0; i < here->node->child_count; i++) {
		struct ending *ending = ARENA_NEW(arena, struct ending);

		*ending = (struct ending){ &here->node->children[i], here, 0 };
		find_endings(tree, ending, arena, endings);
		ending->order = endings->count;
		if (ending->node->own_period && ending->node->own_period >= tree->least)
			vector_add(endings, ending);
	}
}

static int compare_endings(const void *left, const void *right)
{
	const struct ending *a = *(const struct ending *const *)left,
			    *b = *(const struct ending *const *)right;

	return COMPARE(b->node->own_period, a->node->own_period) ?: COMPARE(a->order, b->order);
}

static void print_stack(const struct printer *printer, const struct ending *ending)
{
	if (!ending->above)
		return;
	print_stack(printer, ending->above);
	if (printer->options->style == GRAPH_FLAT) {
		print_frames(printer, ending->node, 0);
		return;
	}
	for (u32 i = 0; i < ending->node->length; i++) {
		output_text(printer->out,
			    i || ending->above->above ? printer->options->separator : " ");
		print_name(printer, ending->node, i);
	}
}

static void print_stacks(struct printer *printer, u64 total)
{
	bool flat = printer->options->style == GRAPH_FLAT;
	SCOPED(free_scoped) ending_vector endings = { 0 };
	SCOPED(arena_free) struct arena arena = { 0 };
	struct ending root = { .node = &printer->tree->root };

	find_endings(printer->tree, &root, &arena, &endings);
	vector_sort(&endings, compare_endings);
	endings.count = MIN(endings.count, printer->options->most_branches ?: UINT32_MAX);
	output_repeat(&printer->prefix, ' ', MARGIN + 4);
	vector_foreach(ending, &endings) {
		const struct call_node *node = (*ending)->node;

		/* As in perf, a flat entry also counts the stacks that go on from it. */
		output_repeat(printer->out, ' ', flat ? MARGIN - 1 : 0);
		graph_print_value(printer->out, printer->options,
				  flat ? node->period : node->own_period,
				  flat ? node->samples : node->own_samples, total);
		output_text(printer->out, flat ? "\n" : "");
		print_stack(printer, *ending);
		output_char(printer->out, '\n');
	}
}

void call_graph_build(struct call_tree *tree, const struct graph_options *options,
		      const struct table *table, const struct row *row)
{
	bool fractal = options->style == GRAPH_FRACTAL;

	tree->least =
		fractal ? 0 : (u64)((double)table->totals->period * (options->least_percent / 100));
	tree->least_share = fractal ? options->least_percent / 100 : 0;
	tree->key = options->key;
	call_tree_build(tree, table, row);
}

void call_graph_print(struct output *out, const struct graph_options *options,
		      const struct table *table, const struct row *row, struct call_tree *tree)
{
	struct printer printer = { .out = out, .options = options, .tree = tree };

	if (!row->passage_count)
		return;
	call_graph_build(tree, options, table, row);
	if (options->style == GRAPH_FRACTAL || options->style == GRAPH_ABSOLUTE)
		print_graph(&printer, row->weights->inclusive, table->totals->period);
	else
		print_stacks(&printer, table->totals->period);
	output_free(&printer.prefix);
}
