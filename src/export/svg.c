/*
 * A flame graph that hangs from its root, with its frames in the order of their names. The file has
 * the wide frames drawn, for viewers that run no script, and all of them as data for web/svg.js.
 */
#include "export/formats.h"
#include "profile/short_names.h"
#include "profile/table.h"
#include "render/json.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 16
#define CHARACTER_WIDTH 7.3
#define HEADING_ROWS 4
/* Frames under a pixel are not drawn, and a browser takes seconds over tens of thousands. */
#define MOST_DRAWN 2000

struct flame {
	u32 node, depth;
	u64 start, period;
	u64 off_cpu[2]; /* blocked, and waiting for a CPU */
};

struct graph {
	struct digest *digest;
	VECTOR(struct flame) flames; /* the root, and then each before those that hang from it */
	u32 top; /* of the root, in pixels */
};

/* Each has a contrast of 7 or more with black. */
static const char *const kind_colours[] = { [CODE_OWN] = "#f8a966",
					    [CODE_STANDARD] = "#d5d98a",
					    [CODE_LIBRARY] = "#d5d98a",
					    [CODE_KERNEL] = "#8fcfe8",
					    [CODE_UNPLACED] = "#cfcbc2" };
const char *const state_colours[STATE_COUNT] = { "#f8a966", "#a9bbd6", "#dba6ea" };

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct digest *digest = context;
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return COMPARE(digest->nodes.items[a].parent + 1, digest->nodes.items[b].parent + 1) ?:
		       strcmp(digest_function_at(digest, a)->name, digest_function_at(digest, b)->name) ?:
		       COMPARE(a, b);
}

/* By node, with one added: the root comes first. */
static struct flame *weigh(const struct digest *digest)
{
	struct flame *flames = NEW_ARRAY(struct flame, digest->nodes.count + 1);

	vector_foreach(sample, &digest->samples) {
		enum thread_state state = digest->threads.items[sample->thread].state;

		flames[sample->node + 1].period += sample->period;
		if (digest->has_states && state != STATE_RUNNING)
			flames[sample->node + 1].off_cpu[state - STATE_BLOCKED] += sample->period;
	}
	flames->node = NO_NODE;
	for (u32 node = (u32)digest->nodes.count; node--;) {
		struct flame *own = &flames[node + 1],
			     *parent = &flames[digest->nodes.items[node].parent + 1];

		own->node = node;
		parent->period += own->period;
		parent->off_cpu[0] += own->off_cpu[0];
		parent->off_cpu[1] += own->off_cpu[1];
	}
	return flames;
}

static void lay_out(struct graph *graph)
{
	struct digest *digest = graph->digest;
	size_t count = digest->nodes.count;
	AUTO_FREE struct flame *flames = weigh(digest);
	AUTO_FREE u32 *order = NEW_ARRAY(u32, count), *ends = NEW_ARRAY(u32, count + 1);
	SCOPED(free_scoped) u32_vector waiting = { 0 };

	for (u32 i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(u32), compare_siblings, digest);
	for (u32 i = 0; i < count; i++) {
		u32 parent = digest->nodes.items[order[i]].parent + 1;
		const struct flame *before = ends[parent] ? &flames[order[i - 1] + 1] : NULL;

		flames[order[i] + 1].depth = flames[parent].depth + 1;
		flames[order[i] + 1].start =
			before ? before->start + before->period : flames[parent].start;
		ends[parent] = i + 1;
	}
	for (vector_add(&waiting, 0); waiting.count;) {
		u32 own = waiting.items[--waiting.count];

		vector_add(&graph->flames, flames[own]);
		for (u32 i = ends[own]; i && digest->nodes.items[order[i - 1]].parent + 1 == own;
		     i--)
			vector_add(&waiting, order[i - 1] + 1);
	}
}

static void print_cost(struct output *out, const struct graph *graph, u64 period)
{
	if (graph->digest->counts_time)
		output_printf(out, "%.1f ms", (double)period / NS_PER_MS);
	else
		output_printf(out, "%llu %s", period, graph->digest->unit);
	output_printf(out, ", %.2f%%", percent_of(period, graph->flames.items->period));
}

static const char *colour_of(const struct digest *digest, const struct digest_function *function)
{
	return digest->has_states ? state_colours[STATE_RUNNING] : kind_colours[function->kind];
}

static void print_rectangle(struct output *out, double x, u32 y, double width, const char *colour)
{
	output_printf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>",
		      x, y, width, ROW_HEIGHT - 1, colour);
}

static void print_flame(struct output *out, const struct graph *graph, const struct flame *flame)
{
	const struct digest_function *function =
		flame->depth ? digest_function_at(graph->digest, flame->node) :
			       &(struct digest_function){ "all", .kind = CODE_UNPLACED };
	double scale = (WIDTH - 2 * MARGIN) / (double)MAX(graph->flames.items->period, 1),
	       x = MARGIN + (double)flame->start * scale, width = (double)flame->period * scale,
	       end = x + width;
	int room = (int)((width - 4) / CHARACTER_WIDTH);
	u32 y = graph->top + flame->depth * ROW_HEIGHT;
	AUTO_OUTPUT struct output label = { 0 };

	output_text(out, "<g><title>");
	output_markup(out, function->name);
	output_printf(out, "%s (", function->inlined ? INLINED_SUFFIX : "");
	print_cost(out, graph, flame->period);
	output_text(out, ")</title>");
	print_rectangle(out, x, y, width, colour_of(graph->digest, function));
	for (enum thread_state state = STATE_WAITING; state >= STATE_BLOCKED; state--) {
		double part = (double)flame->off_cpu[state - STATE_BLOCKED] * scale;

		if (part > 0)
			print_rectangle(out, end -= part, y, part, state_colours[state]);
	}
	if (room >= 3)
		name_print_fitted(&label, function->name, room);
	output_printf(out, "<text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
	output_markup(out, output_string(&label));
	output_text(out, "</text></g>\n");
}

static void print_swatch(struct output *out, const char *colour, const char *label)
{
	output_printf(out, "<tspan fill=\"%s\">█</tspan><tspan> %s ", colour, label);
}

static void print_legend(struct output *out, const struct graph *graph)
{
	static const char *const states[] = { "running",
					      "blocked (asleep, or waiting for input or a lock)",
					      "ready, but waiting for a CPU" };
	const struct flame *root = graph->flames.items;
	const u64 periods[] = { root->period - root->off_cpu[0] - root->off_cpu[1],
				root->off_cpu[0], root->off_cpu[1] };
	const char *const kinds[] = {
		[CODE_OWN] = "your code", [CODE_LIBRARY] = "libraries", [CODE_KERNEL] = "kernel"
	};

	for (size_t i = 0; graph->digest->has_states && i < STATE_COUNT; i++) {
		if (!periods[i])
			continue;
		print_swatch(out, state_colours[i], states[i]);
		print_cost(out, graph, periods[i]);
		output_text(out, " </tspan>");
	}
	for (size_t i = 0; !graph->digest->has_states && i < ARRAY_SIZE(kinds); i++) {
		if (!kinds[i])
			continue;
		print_swatch(out, kind_colours[i], kinds[i]);
		output_text(out, "</tspan>");
	}
}

static void begin_row(struct output *out, u32 row, const char *attributes)
{
	output_printf(out, "<text x=\"%d\" y=\"%u\"%s>", MARGIN, 22 + row * (ROW_HEIGHT + 2),
		      attributes);
}

static void print_heading(struct output *out, struct graph *graph,
			  const struct export_options *options)
{
	output_text(out, "<svg id=\"heading\">\n");
	begin_row(out, 0, " font-weight=\"bold\"><tspan");
	output_markup(out, options->title);
	output_text(out, "</tspan></text>\n");
	begin_row(out, 1, "><tspan");
	output_printf(out, "A frame's width is its share of %s",
		      graph->digest->counts_time ? "the time (" : "");
	output_markup(out, graph->digest->event_name);
	output_printf(
		out,
		"%s, and what it calls hangs below it. Left to right is by name.</tspan></text>\n",
		graph->digest->counts_time ? ")" : "");
	begin_row(out, 2, "");
	print_legend(out, graph);
	output_text(out, "</text>\n");
	for (u32 i = 0; i < options->notes->count; i++) {
		begin_row(out, HEADING_ROWS - 1 + i, "><tspan fill=\"#a30\"");
		output_markup(out, digest_text(graph->digest, options->notes->items[i]));
		output_text(out, "</tspan></text>\n");
	}
	output_text(out, "</svg>\n");
}

static void print_data(struct output *out, const struct graph *graph)
{
	const struct digest *digest = graph->digest;
	AUTO_OUTPUT struct output text = { 0 }, packed = { 0 };
	AUTO_JSON struct json json = { &text };

	json_begin_object(&json, NULL);
	json_text(&json, "unit", digest->counts_time ? "" : digest->unit);
	json_begin_array(&json, "stateColours");
	for (size_t i = 0; digest->has_states && i < STATE_COUNT; i++)
		json_text(&json, NULL, state_colours[i]);
	json_end_array(&json);
	json_begin_array(&json, "functions");
	for (size_t i = 0; i <= digest->functions.count; i++) {
		const struct digest_function *function =
			i ? &digest->functions.items[i - 1] :
			    &(struct digest_function){ "all", .kind = CODE_UNPLACED };

		json_begin_array(&json, NULL);
		json_text(&json, NULL, function->name);
		json_text(&json, NULL, colour_of(digest, function));
		json_bool(&json, NULL, function->inlined);
		json_end_array(&json);
	}
	json_end_array(&json);
	vector_foreach(flame, &graph->flames) {
		output_packed(&packed, flame->depth);
		output_packed(&packed, flame->depth ?
					       (u64)(digest_function_at(digest, flame->node) -
						     digest->functions.items) +
						       1 :
					       0);
		output_packed(&packed, flame->period);
		for (size_t i = 0; digest->has_states && i < ARRAY_SIZE(flame->off_cpu); i++)
			output_packed(&packed, flame->off_cpu[i]);
	}
	json_unsigned(&json, "count", graph->flames.count);
	json_ascii(&json, "frames", output_string(&packed), packed.length);
	json_end_object(&json);
	output_text(out, "<script id=\"data\" type=\"application/json\">");
	output_embedded_json(out, output_string(&text));
	output_text(out, "</script>\n");
}

static double least_drawn(const struct graph *graph, u32 *depth)
{
	double total = (double)vector_at(&graph->flames, 0)->period, least = total / WIDTH / 2;

	for (size_t count = SIZE_MAX; count > MOST_DRAWN && least < total / 2;) {
		least *= 2;
		count = *depth = 0;
		vector_foreach(flame, &graph->flames)
			if ((double)flame->period >= least) {
				count++;
				*depth = MAX(*depth, flame->depth);
			}
	}
	return least;
}

void export_svg(struct output *out, struct digest *digest, const struct export_options *options)
{
	struct graph graph = { digest, .top = MARGIN + (HEADING_ROWS + (u32)options->notes->count) *
							       (ROW_HEIGHT + 2) };
	u32 depth = 0;

	lay_out(&graph);

	double least = least_drawn(&graph, &depth);
	u32 height = graph.top + (depth + 1) * ROW_HEIGHT + MARGIN;
	output_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
		"xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" viewBox=\"0 "
		"0 %d %u\" preserveAspectRatio=\"xMinYMin\" font-family=\"monospace\" "
		"font-size=\"12\" style=\"background: #fdfcf9\">\n"
		"<style>g, .button { cursor: pointer } g rect { stroke: #fdfcf9; stroke-width: .5 "
		"} g:hover rect { stroke: black } .match rect { fill: #f7e }\n.button { fill: "
		"#0b5670; text-decoration: underline }</style>\n<rect width=\"100%%\" "
		"height=\"100%%\" fill=\"#fdfcf9\"/>\n",
		height, WIDTH, height);
	print_heading(out, &graph, options);
	output_text(out, "<svg id=\"frames\">\n");
	vector_foreach(flame, &graph.flames)
		if ((double)flame->period >= least)
			print_flame(out, &graph, flame);
	output_text(out, "</svg>\n");
	print_data(out, &graph);
	output_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
	vector_free(&graph.flames);
}
