#include "render/report_text.h"

#define PERCENT_WIDTH 8
#define NUMBER_WIDTH 12
#define LEVEL_INDENT 3
#define NAMELESS_DSO_WIDTH 16
/* Rows are formatted on several threads, so many at a time. */
#define BATCH_ROWS 8
#define BATCHES 64

struct shown_column {
	struct column column;
	const char *header;
	int width; /* of a measure: for each event */
};

struct line {
	const struct row *row;
	bool no_children_shown;
};

struct layout {
	const struct table *table;
	const struct report_style *style;
	const char *gap;
	bool hierarchy;
	VECTOR(struct shown_column) columns;
	VECTOR(struct line) lines;
};

static const char *only_name(const struct filter *filter, const struct sort_key *key)
{
	const text_vector *names = key == &sort_keys[KEY_COMM]	 ? &filter->comms :
				   key == &sort_keys[KEY_DSO]	 ? &filter->dsos :
				   key == &sort_keys[KEY_SYMBOL] ? &filter->symbols :
								   NULL;

	return names && names->count == 1 ? names->items[0] : NULL;
}

static bool is_elided(const struct query *query, const struct filter *filter,
		      const struct sort_key *key)
{
	if (query->options.hierarchy || !only_name(filter, key))
		return false;
	vector_foreach(column, &query->columns)
		if (column->key && !only_name(filter, column->key))
			return true;
	return false;
}

void report_print_elided(struct output *out, const struct query *query, const struct filter *filter)
{
	vector_foreach(column, &query->columns)
		if (column->key && is_elided(query, filter, column->key))
			output_printf(out, "# %s: %s\n", column->key->name,
				      only_name(filter, column->key));
}

static int key_width(const struct layout *layout, const struct sort_key *key)
{
	AUTO_OUTPUT struct output text = { 0 };
	size_t width = strlen(key->header);
	bool pad_for_nameless = key == &sort_keys[KEY_DSO] && !layout->style->separator &&
				!layout->style->widths.count &&
				!layout->table->profile->options.filter->dsos.count;

	vector_foreach(row, &layout->table->leaves) {
		text.length = 0;
		key->text(&text, &(*row)->subject, &layout->style->keys);
		width = MAX(width, text.length);
		if (pad_for_nameless && !(*row)->subject.frame->name)
			width = MAX(width, NAMELESS_DSO_WIDTH);
	}
	return (int)width;
}

static void choose_columns(struct layout *layout)
{
	const struct query *query = layout->table->query;
	const int_vector *widths = &layout->style->widths;
	bool has_children = query->columns.items[0].measure == &measures[MEASURE_CHILDREN] &&
			    !(query->options.fields && *query->options.fields != '+');

	for (size_t i = 0; i < query->columns.count; i++) {
		struct shown_column shown = { .column = query->columns.items[i] };
		const struct measure *measure = shown.column.measure;

		if (measure) {
			shown.header = has_children && measure == &measures[MEASURE_OVERHEAD] ?
					       "Self" :
					       measure->header;
			shown.width = measure->percent ? PERCENT_WIDTH : NUMBER_WIDTH;
		} else if (is_elided(query, layout->table->profile->options.filter,
				     shown.column.key)) {
			continue;
		} else {
			shown.header = shown.column.key->header;
			shown.width = key_width(layout, shown.column.key);
		}
		if (i < widths->count && widths->items[i])
			shown.width = widths->items[i];
		vector_add(&layout->columns, shown);
	}
}

static int full_width(const struct layout *layout, const struct shown_column *shown)
{
	if (shown->column.key)
		return shown->width;
	return MAX(shown->width * (int)layout->table->event_count, (int)strlen(shown->header));
}

static void print_heading(struct output *out, const struct table *table,
			  const struct report_style *style, bool forced_group)
{
	struct event *const *events =
		table->profile->recording->header->events.items + table->first_event;
	bool braces = table->event_count > 1 && !forced_group;
	u64 samples = 0, period = 0;
	const char *unit = " KMG";

	for (u32 i = 0; i < table->event_count; i++) {
		samples += table->totals[i].samples;
		period += table->totals[i].period;
	}
	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	output_printf(out, "# Samples: %llu%c of event%s '", samples, *unit,
		      MAX(table->event_count, events[0]->members) > 1 ? "s" : "");
	if (braces)
		output_printf(out, "%s { ", events[0]->group_name ?: "anon group");
	for (u32 i = 0; i < table->event_count; i++)
		output_printf(out, "%s%s", i ? ", " : "", events[i]->name);
	output_text(out, braces ? " }'" : "'");
	if (style->time_slices)
		output_printf(out, " (time slices: %s)", style->time_slices);
	output_printf(out, "\n# Event count (approx.): %llu\n#\n", period);
}

static void print_titles(struct output *out, const struct layout *layout)
{
	output_text(out, "# ");
	vector_foreach(shown, &layout->columns) {
		int width = full_width(layout, shown);

		output_text(out, shown == layout->columns.items ? "" : layout->gap);
		output_printf(out, "%*.*s", shown->column.key ? -width : width, width,
			      shown->header);
	}
	output_char(out, '\n');
	if (layout->style->separator)
		return;
	output_text(out, "# ");
	vector_foreach(shown, &layout->columns) {
		output_text(out, shown == layout->columns.items ? "" : layout->gap);
		output_repeat(out, '.', full_width(layout, shown));
	}
	output_text(out, "\n#\n");
}

static int hierarchy_indent(const struct layout *layout)
{
	return layout->style->separator ? 0 :
					  LEVEL_INDENT * ((int)layout->table->query->levels - 1);
}

static void print_hierarchy_titles(struct output *out, const struct layout *layout)
{
	int measures_width = hierarchy_indent(layout), keys_width = 0, level_width = 0;
	const struct shown_column *last_key = NULL;
	AUTO_OUTPUT struct output titles = { 0 };

	output_text(out, "# ");
	output_repeat(out, ' ', measures_width);
	vector_foreach(shown, &layout->columns) {
		if (shown->column.key)
			continue;
		output_printf(out, "%*s%s", full_width(layout, shown), shown->header, layout->gap);
		measures_width += full_width(layout, shown) + (int)strlen(layout->gap);
	}
	vector_foreach(shown, &layout->columns) {
		if (!shown->column.key)
			continue;
		bool same_level = last_key && last_key->column.level == shown->column.level;
		const char *title = shown->header + strspn(shown->header, " ");
		int length = (int)strlen(title);

		while (title[length - 1] == ' ')
			length--;
		output_printf(&titles, "%s%.*s",
			      !last_key	 ? "" :
			      same_level ? "+" :
					   " / ",
			      length, title);
		level_width =
			(same_level ? level_width + 1 : LEVEL_INDENT * (int)shown->column.level) +
			shown->width;
		keys_width = MAX(keys_width, level_width);
		last_key = shown;
	}
	output_printf(out, "%s\n# ", output_string(&titles));
	output_repeat(out, '.', measures_width - (s64)strlen(layout->gap));
	output_text(out, layout->gap);
	output_repeat(out, '.', MAX(keys_width, (int)titles.length));
	output_text(out, "\n#\n");
}

static void print_measure(struct output *out, const struct layout *layout,
			  const struct shown_column *shown, const struct row *row)
{
	const struct measure *measure = shown->column.measure;
	int width = layout->style->separator ? 0 : shown->width - 1;

	for (u32 event = 0; event < layout->table->event_count; event++) {
		u64 value = measure_value(measure, &row->weights[event]);

		if (measure->percent)
			output_printf(out, " %*.2f%%", MAX(width - 1, 0),
				      percent_of(value, layout->table->totals[event].period));
		else
			output_printf(out, " %*llu", width, value);
	}
}

static void print_key(struct output *out, const struct layout *layout,
		      const struct shown_column *shown, const struct row *row)
{
	const char *separator = layout->style->separator;
	size_t start = out->length;

	shown->column.key->text(out, &row->subject, &layout->style->keys);
	out->length = MIN(out->length, start + (size_t)shown->width);
	/* A name must not look like two fields. */
	for (size_t i = start; separator && i < out->length; i++)
		if (out->data[i] == *separator)
			out->data[i] = '.';
}

static void print_cell(struct output *out, const struct layout *layout,
		       const struct shown_column *shown, const struct row *row, bool last)
{
	size_t start = out->length;

	if (shown->column.key)
		print_key(out, layout, shown, row);
	else
		print_measure(out, layout, shown, row);
	if (!last || (shown->column.key && !shown->column.key->ragged))
		output_repeat(out, ' ', full_width(layout, shown) - (s64)(out->length - start));
}

static void print_row(struct output *out, const struct layout *layout, const struct row *row)
{
	vector_foreach(shown, &layout->columns) {
		output_text(out, shown == layout->columns.items && layout->style->separator ?
					 "" :
					 layout->gap);
		print_cell(out, layout, shown, row, shown == vector_last(&layout->columns));
	}
	output_char(out, '\n');
}

static void print_hierarchy_row(struct output *out, const struct layout *layout,
				const struct row *row)
{
	bool first = true;

	output_repeat(out, ' ', (s64)row->level * LEVEL_INDENT);
	vector_foreach(shown, &layout->columns) {
		if (shown->column.key)
			continue;
		output_text(out, first && layout->style->separator ? "" : layout->gap);
		print_cell(out, layout, shown, row, false);
		first = false;
	}
	output_repeat(out, ' ', hierarchy_indent(layout));
	vector_foreach(shown, &layout->columns) {
		if (!shown->column.key || shown->column.level != row->level)
			continue;
		AUTO_OUTPUT struct output cell = { 0 };

		print_cell(&cell, layout, shown, row, true);
		output_text(out, layout->gap);
		output_text(out, output_string(&cell) + strspn(output_string(&cell), " "));
	}
	output_char(out, '\n');
}

static size_t choose_lines(struct layout *layout, const row_vector *rows)
{
	const struct report_style *style = layout->style;
	size_t chosen = 0;

	vector_foreach(each, rows) {
		const struct row *row = *each;
		const char *name = row->subject.frame->name;
		size_t at = layout->lines.count;

		if (row_percent(layout->table, row) < style->least_percent ||
		    (style->symbol_part && !row->children.count &&
		     !(name && strstr(name, style->symbol_part))))
			continue;
		chosen++;
		vector_add(&layout->lines, (struct line){ .row = row });
		if (row->children.count && !choose_lines(layout, &row->children))
			layout->lines.items[at].no_children_shown = true;
	}
	return chosen;
}

struct batches {
	const struct layout *layout;
	size_t first_line;
	struct output texts[BATCHES];
	/* Scratch trees are large, so they are passed from batch to batch. */
	pthread_mutex_t mutex;
	VECTOR(struct call_tree) idle_trees;
};

static struct call_tree borrow_tree(struct batches *batches)
{
	LOCK(&batches->mutex);

	return batches->idle_trees.count ? batches->idle_trees.items[--batches->idle_trees.count] :
					   (struct call_tree){ 0 };
}

static void print_batch(void *context, size_t index)
{
	struct batches *batches = context;
	const struct layout *layout = batches->layout;
	size_t first = batches->first_line + index * BATCH_ROWS;
	struct output *out = &batches->texts[index];
	struct call_tree tree = borrow_tree(batches);

	for (size_t i = first; i < MIN(first + BATCH_ROWS, layout->lines.count); i++) {
		const struct line *line = &layout->lines.items[i];

		(layout->hierarchy ? print_hierarchy_row : print_row)(out, layout, line->row);
		call_graph_print(out, &layout->style->graph, layout->table, line->row, &tree);
		if (line->no_children_shown)
			output_printf(out, "%*sno entry >= %.2f%%\n",
				      NUMBER_WIDTH +
					      LEVEL_INDENT * (int)(layout->table->query->levels +
								   line->row->level),
				      "", layout->style->least_percent);
	}
	LOCK(&batches->mutex);
	vector_add(&batches->idle_trees, tree);
}

static void print_lines(struct output *out, const struct layout *layout)
{
	struct batches batches = { .layout = layout };

	for (; batches.first_line < layout->lines.count;
	     batches.first_line += (size_t)BATCHES * BATCH_ROWS) {
		workers_run(BATCHES, print_batch, &batches);
		for (struct output *text = batches.texts; text < batches.texts + BATCHES; text++) {
			output_bytes(out, text->data, text->length);
			output_free(text);
		}
	}
	vector_foreach(tree, &batches.idle_trees)
		call_tree_free(tree);
	vector_free(&batches.idle_trees);
}

void report_print_table(struct output *out, const struct table *table,
			const struct report_style *style, bool forced_group)
{
	struct layout layout = { .table = table,
				 .style = style,
				 .gap = style->separator ?: "  ",
				 .hierarchy = table->query->options.hierarchy };

	choose_columns(&layout);
	choose_lines(&layout, &table->rows);
	if (!style->quiet) {
		print_heading(out, table, style, forced_group);
		(layout.hierarchy ? print_hierarchy_titles : print_titles)(out, &layout);
	}
	print_lines(out, &layout);
	output_text(out, "\n\n");
	vector_free(&layout.columns);
	vector_free(&layout.lines);
}

static bool has_stacks(const struct header *header)
{
	return header_any(header, attr_has_stacks);
}

void report_print_tip(struct output *out, const struct header *header)
{
	const char *tip = "To see who calls the hot functions, record with -g";

	if (has_stacks(header))
		tip = "To rank functions by their own time, with their callers below them: sear "
		      "report --no-children";
	else if (header->events.count > 1 && !attr_is_dummy(&header->events.items[1]->attr))
		tip = "To see the events side by side: sear report --group";
	output_printf(out, "#\n# (Tip: %s)\n#\n", tip);
}
