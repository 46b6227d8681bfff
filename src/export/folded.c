/* "command;outermost;innermost 123", one line for each distinct stack, in sorted order. */
#include "export/formats.h"

struct folded_line {
	const char *stack;
	u64 value;
};

static void print_name(struct output *out, const char *name)
{
	for (; *name; name++)
		output_char(out, (char)(*name == ';' ? ':' : *name));
}

static const char *stack_text(struct output *text, struct digest *digest,
			      const struct digest_sample *sample, u32_vector *nodes)
{
	text->length = 0;
	print_name(text, digest->threads.items[sample->thread].name);
	for (u32 node = sample->node; node != NO_NODE; node = digest->nodes.items[node].parent)
		vector_add(nodes, node);
	while (nodes->count) {
		const struct digest_function *function =
			digest_function_at(digest, nodes->items[--nodes->count]);

		output_char(text, ';');
		print_name(text, function->name);
		output_text(text, function->inlined ? INLINED_SUFFIX : "");
	}
	return arena_text(&digest->pool.arena, output_string(text));
}

static int compare_lines(const void *left, const void *right)
{
	return strcmp(((const struct folded_line *)left)->stack,
		      ((const struct folded_line *)right)->stack);
}

void export_folded(struct output *out, struct digest *digest, const struct export_options *options)
{
	SCOPED(pair_map_free) struct pair_map places = { 0 };
	AUTO_VECTOR(struct folded_line) lines = { 0 };
	SCOPED(free_scoped) u32_vector nodes = { 0 };
	AUTO_OUTPUT struct output text = { 0 };

	vector_foreach(sample, &digest->samples) {
		u64 command = KEY(digest->threads.items[sample->thread].name),
		    place = pair_map_get(&places, command, sample->node).number;

		if (!place) {
			vector_add(&lines, (struct folded_line){
						   stack_text(&text, digest, sample, &nodes) });
			pair_map_set(&places, command, sample->node, place = lines.count);
		}
		vector_at(&lines, place - 1)->value +=
			options->by_samples ? sample->samples : sample->period;
	}
	vector_sort(&lines, compare_lines);
	/* Functions of one name in different binaries give equal lines. */
	vector_foreach(line, &lines) {
		if (line < vector_last(&lines) && !compare_lines(line, line + 1))
			line[1].value += line->value;
		else
			output_printf(out, "%s %llu\n", line->stack, line->value);
	}
}
