/* A flame graph with its root at the bottom and its frames in the order of their names. */
#include "export/formats.h"
#include "profile/table.h"

#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 16
#define HEADING_HEIGHT 50
#define CHARACTER_WIDTH 7.3
/* In pixels. Narrower frames would only make the file large. */
#define NARROWEST 0.1

struct flame {
	u32 node, depth;
	u64 start, period;
};

static int compare_siblings(const void *left, const void *right, void *context)
{
	const struct digest *digest = context;
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return COMPARE(digest->nodes.items[a].parent + 1, digest->nodes.items[b].parent + 1) ?:
		       strcmp(digest_function_at(digest, a)->name, digest_function_at(digest, b)->name) ?:
		       COMPARE(a, b);
}

/* By node. Sorted by parent, every node comes after its own. */
static struct flame *lay_out(struct digest *digest, u64 *total)
{
	AUTO_FREE u64 *totals = digest_totals(digest);
	AUTO_FREE u32 *order = NEW_ARRAY(u32, digest->nodes.count);
	struct flame *flames = NEW_ARRAY(struct flame, digest->nodes.count);

	for (u32 i = 0; i < digest->nodes.count; i++)
		order[i] = i;
	qsort_r(order, digest->nodes.count, sizeof(u32), compare_siblings, digest);
	for (size_t i = 0; i < digest->nodes.count; i++) {
		u32 node = order[i], parent = digest->nodes.items[node].parent;
		const struct flame *before =
			i && digest->nodes.items[order[i - 1]].parent == parent ?
				&flames[order[i - 1]] :
				NULL;
		struct flame below = parent == NO_NODE ? (struct flame){ 0 } : flames[parent];

		flames[node] =
			(struct flame){ node, below.depth + 1,
					before ? before->start + before->period : below.start,
					totals[node] };
		*total += parent == NO_NODE ? totals[node] : 0;
	}
	return flames;
}

static void print_label(struct output *out, const char *name, double width)
{
	size_t room = (size_t)(MAX(width - 4, 0) / CHARACTER_WIDTH), length = strlen(name) <= room ?
										      strlen(name) :
									      room < 3 ? 0 :
											 room - 1;

	while (length && (name[length] & 0xc0) == 0x80)
		length--;

	AUTO_FREE char *start = copy_text_part(name, length);
	output_markup(out, start);
	output_text(out, length && name[length] ? "…" : "");
}

static void print_flame(struct output *out, const struct digest *digest, const struct flame *flame,
			u64 total, u32 height)
{
	const struct digest_function *function = flame->depth ?
							 digest_function_at(digest, flame->node) :
							 &(struct digest_function){ "all" };
	AUTO_FREE char *name =
		format_text("%s%s", function->name, function->inlined ? INLINED_SUFFIX : "");
	double scale = (WIDTH - 2 * MARGIN) / (double)MAX(total, 1),
	       x = MARGIN + (double)flame->start * scale, width = (double)flame->period * scale;
	u32 y = height - MARGIN - (flame->depth + 1) * ROW_HEIGHT,
	    hash = (u32)hash_bytes(function->name, strlen(function->name), 0);

	output_text(out, "<g><title>");
	output_markup(out, name);
	if (digest->counts_time)
		output_printf(out, " (%.1f ms", (double)flame->period / NS_PER_MS);
	else
		output_printf(out, " (%llu %s", flame->period, digest->unit);
	output_printf(out,
		      ", %.2f%%)</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" "
		      "fill=\"rgb(%u,%u,%u)\"/><text x=\"%.2f\" y=\"%u\">",
		      percent_of(flame->period, total), x, y, width, ROW_HEIGHT - 1,
		      function->kernel ? 130 + hash % 30 : 235 + hash % 20,
		      function->kernel ? 190 + hash / 32 % 30 : 130 + hash / 32 % 90,
		      function->kernel ? 235 : 70 + hash / 4096 % 40, x + 3, y + 12);
	print_label(out, name, width);
	output_text(out, "</text></g>\n");
}

void export_svg(struct output *out, struct digest *digest, const struct export_options *options)
{
	u64 total = 0;
	AUTO_FREE struct flame *flames = lay_out(digest, &total);
	u32 depth = 0, count = 0;

	for (size_t i = 0; i < digest->nodes.count; i++) {
		if ((double)flames[i].period * (WIDTH - 2 * MARGIN) < NARROWEST * (double)total)
			continue;
		depth = MAX(depth, flames[i].depth);
		flames[count++] = flames[i];
	}
	u32 height =
		HEADING_HEIGHT + ((u32)options->notes->count + depth + 1) * ROW_HEIGHT + MARGIN;
	output_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
		      "xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 "
		      "0 %d %u\" font-family=\"monospace\" font-size=\"12\">\n"
		      "<style>g, #search { cursor: pointer } g:hover rect { stroke: black } .match "
		      "rect { fill: #e6e }</style>\n<rect width=\"100%%\" height=\"100%%\" "
		      "fill=\"#fdfcf9\"/>\n<text x=\"%d\" y=\"22\" font-size=\"16\">",
		      WIDTH, height, WIDTH, height, MARGIN);
	output_markup(out, options->title);
	output_printf(out,
		      "</text>\n<text id=\"search\" x=\"%d\" y=\"40\">Click a frame to zoom, or "
		      "here to search. Event: ",
		      MARGIN);
	output_markup(out, digest->event_name);
	output_text(out, "</text>\n");
	for (size_t i = 0; i < options->notes->count; i++) {
		output_printf(out, "<text x=\"%d\" y=\"%zu\" fill=\"#a30\" font-size=\"10\">",
			      MARGIN, 40 + (i + 1) * ROW_HEIGHT);
		output_markup(out, digest_text(digest, options->notes->items[i]));
		output_text(out, "</text>\n");
	}
	print_flame(out, digest, &(struct flame){ .period = total }, total, height);
	for (u32 i = 0; i < count; i++)
		print_flame(out, digest, &flames[i], total, height);
	output_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}
