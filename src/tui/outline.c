#include "tui/outline.h"

#include "base/text.h"

/* Of the choices that cover a line, the latest holds. */
static bool is_unfolded(const struct outline *outline, u64 id, u64 *inherited)
{
	*inherited = MAX(*inherited, pair_map_get(&outline->choices, id, true).number);
	return MAX(*inherited, pair_map_get(&outline->choices, id, false).number) & 1;
}

static char sign_of(bool folds, bool unfolded)
{
	return (char)(!folds ? ' ' : unfolded ? '-' : '+');
}

static u64 row_id(const struct outline *outline, const struct row *row, u64 above,
		  struct output *text)
{
	const struct query *query = outline->table->query;

	text->length = 0;
	vector_foreach(column, &query->columns) {
		if (!column->key || (query->options.hierarchy && column->level != row->level))
			continue;
		if (column->key == &sort_keys[KEY_SYMBOL])
			output_u64(text, frame_identity(row->subject.frame));
		else
			key_text(column->key, text, &row->subject, &outline->style->cells.keys);
	}
	return hash_pair(above, hash_bytes(output_string(text), text->length, 0));
}

static bool has_graph(const struct outline *outline, const struct row *row)
{
	const struct table *table = outline->table;

	return table->has_trees && row->depth && row->weights->inclusive &&
	       row_percent(table, row) >= graph_row_threshold(&outline->style->graph);
}

static bool is_shown(const struct outline *outline, const struct row *row)
{
	if (!report_shows_row(outline->style, outline->table, row))
		return false;
	for (size_t i = 0; outline->style->symbol_part && i < row->children.count; i++)
		if (is_shown(outline, row->children.items[i]))
			return true;
	return !outline->style->symbol_part || !row->children.count;
}

static void add_blocks(struct outline *outline, const row_vector *rows, u64 above, u64 inherited)
{
	AUTO_OUTPUT struct output text = { 0 };

	vector_foreach(row, rows) {
		if (!is_shown(outline, *row) ||
		    (outline->style->most_rows &&
		     outline->blocks.count >= outline->style->most_rows))
			continue;
		struct row_block block = { *row, row_id(outline, *row, above, &text), inherited };
		bool unfolded = is_unfolded(outline, block.id, &block.inherited);

		block.sign = sign_of((*row)->children.count || has_graph(outline, *row), unfolded);
		vector_add(&outline->blocks, block);
		if (unfolded)
			add_blocks(outline, &(*row)->children, block.id, block.inherited);
	}
}

static void add_twig(struct outline *outline, struct row_block *block, struct twig twig,
		     struct output *text)
{
	if (twig.frame)
		graph_print_frame(text, outline->tree.key, twig.frame);
	twig.text = arena_text(&outline->texts, output_string(text));
	text->length = 0;
	vector_add(&block->twigs, twig);
}

/* `above` is the line that the node's children hang from. */
static void add_branches(struct outline *outline, struct row_block *block,
			 const struct call_node *node, struct twig above, u64 inherited, u64 total)
{
	const struct graph_options *graph = &outline->style->graph;
	AUTO_OUTPUT struct output text = { 0 };

	for (u32 k = 0; k < MIN(node->child_count, graph->most_branches ?: UINT32_MAX); k++) {
		const struct call_node *child = &node->children[k];
		const struct frame *frame = call_node_frame(&outline->tree, child, 0);
		struct twig head = { frame, NULL, hash_pair(above.id, frame_identity(frame)),
				     above.depth + 1 };
		u64 own = inherited;
		bool unfolded = is_unfolded(outline, head.id, &own);

		head.sign = sign_of(child->length > 1 || child->child_count, unfolded);
		graph_print_value(&text, graph, child->period, child->samples, total);
		output_char(&text, ' ');
		add_twig(outline, block, head, &text);
		for (u32 i = 1; unfolded && i < child->length; i++)
			add_twig(outline, block,
				 (struct twig){ call_node_frame(&outline->tree, child, i), NULL,
						head.id + i, head.depth + 1, ' ' },
				 &text);
		if (unfolded)
			add_branches(outline, block, child, head, own,
				     graph->style == GRAPH_FRACTAL ?
					     child->period - child->own_period :
					     total);
	}
}

static void add_listed_stacks(struct outline *outline, struct row_block *block)
{
	AUTO_OUTPUT struct output all = { 0 }, text = { 0 };

	call_graph_print(&all, &outline->style->graph, outline->table, block->row, &outline->tree);
	for (char *rest = (char *)output_string(&all), *line; (line = text_next_line(&rest));) {
		output_text(&text, line + MIN(strspn(line, " "), 11));
		if (text.length)
			add_twig(outline, block,
				 (struct twig){
					 .id = block->twigs.count + 1, .depth = 1, .sign = ' ' },
				 &text);
	}
}

static size_t line_count(struct outline *outline, struct row_block *block)
{
	const struct graph_options *graph = &outline->style->graph;

	if (block->grown || block->sign != '-' || block->row->children.count)
		return block->twigs.count + 1;
	block->grown = true;
	table_list_row(outline->table, block->row);
	if (graph->style == GRAPH_FLAT || graph->style == GRAPH_FOLDED) {
		add_listed_stacks(outline, block);
		return block->twigs.count + 1;
	}
	if (outline->tree_row != block->row)
		call_graph_build(&outline->tree, graph, outline->table,
				 outline->tree_row = block->row);
	add_branches(outline, block, &outline->tree.root, (struct twig){ .id = block->id },
		     block->inherited,
		     graph->style == GRAPH_FRACTAL ? block->row->weights->inclusive :
						     outline->table->totals->period);
	return block->twigs.count + 1;
}

static void drop_blocks(struct outline *outline)
{
	vector_foreach(block, &outline->blocks)
		vector_free(&block->twigs);
	outline->blocks.count = 0;
	arena_free(&outline->texts);
}

static void lay_out(struct outline *outline)
{
	drop_blocks(outline);
	add_blocks(outline, &outline->table->rows, 0, outline->general_choice);
	outline->cursor = (struct place){ 0 };
	vector_foreach(block, &outline->blocks) {
		if (block->id != outline->cursor_row)
			continue;
		outline->cursor.block = (size_t)(block - outline->blocks.items);
		for (size_t line = 1, count = line_count(outline, block); line < count; line++)
			if (block->twigs.items[line - 1].id == outline->cursor_twig)
				outline->cursor.line = line;
		break;
	}
}

void outline_build(struct outline *outline, struct table *table, const struct report_style *style)
{
	outline->table = table;
	outline->style = style;
	outline->tree_row = NULL;
	call_tree_free(&outline->tree);
	lay_out(outline);
}

void outline_free(struct outline *outline)
{
	drop_blocks(outline);
	vector_free(&outline->blocks);
	pair_map_free(&outline->choices);
	call_tree_free(&outline->tree);
}

int outline_step(struct outline *outline, struct place *place, int distance)
{
	struct row_block *blocks = outline->blocks.items;
	int done = 0;

	for (; outline->blocks.count && done < distance; done++) {
		if (place->line + 1 < line_count(outline, &blocks[place->block]))
			place->line++;
		else if (place->block + 1 < outline->blocks.count)
			*place = (struct place){ place->block + 1 };
		else
			break;
	}
	for (; done > distance && (place->line || place->block); done--) {
		if (place->line)
			place->line--;
		else
			place->line = line_count(outline, &blocks[--place->block]) - 1;
	}
	return done;
}

static void remember_cursor(struct outline *outline)
{
	const struct twig *twig = outline_twig(outline, outline->cursor);

	outline->cursor_row = outline->blocks.items[outline->cursor.block].id;
	outline->cursor_twig = twig ? twig->id : 0;
}

int outline_move(struct outline *outline, int distance)
{
	if (!outline->blocks.count)
		return 0;
	/* Without building all the graphs on the way. */
	if (abs(distance) == INT32_MAX)
		outline->cursor = (struct place){ distance > 0 ? outline->blocks.count - 1 : 0 };

	int done = outline_step(outline, &outline->cursor, distance);
	remember_cursor(outline);
	/* At the very top it stays there, whichever row comes first later. */
	if (!outline->cursor.block && !outline->cursor.line)
		outline->cursor_row = 0;
	return abs(distance) == INT32_MAX ? distance : done;
}

const struct twig *outline_twig(const struct outline *outline, struct place place)
{
	return place.line ? &outline->blocks.items[place.block].twigs.items[place.line - 1] : NULL;
}

bool outline_fold(struct outline *outline, enum reach reach, enum choice unfold)
{
	if (!outline->blocks.count)
		return false;

	const struct row_block *block = &outline->blocks.items[outline->cursor.block];
	const struct twig *twig = outline_twig(outline, outline->cursor);
	char sign = *(twig ? &twig->sign : &block->sign);
	u64 choice = 2 * ++outline->last_choice + (unfold ? unfold == CHOICE_YES : sign == '+');

	if (reach == REACH_ALL)
		outline->general_choice = choice;
	else if (sign == ' ')
		return false;
	else
		pair_map_set(&outline->choices, twig ? twig->id : block->id, reach == REACH_BELOW,
			     choice);
	remember_cursor(outline);
	lay_out(outline);
	return true;
}
