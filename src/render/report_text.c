#include "render/report_text.h"

#include "base/text.h"
#include "render/color.h"
#include "render/heading.h"

#define NO_ENTRY_INDENT 12
#define LEVEL_INDENT 3
/* Rows are formatted on several threads, so many at a time. */
#define BATCH_ROWS 8
#define BATCHES 64

struct line {
	const struct row *row;
	bool no_children_shown;
};

struct layout {
	const struct table *table;
	const struct report_style *style;
	const char *gap;
	bool hierarchy;
	shown_column_vector columns;
	VECTOR(struct line) lines;
};

void report_print_elided(struct output *out, const struct query *query, const struct filter *filter)
{
	vector_foreach(column, &query->columns)
		if (column->key && elided_name(query, filter, column->key))
			output_printf(out, "# %s: %s\n", column->key->name,
				      elided_name(query, filter, column->key));
}

static void print_heading(struct output *out, const struct table *table,
			  const struct report_style *style)
{
	struct weight sum = weights_sum(table->totals, table->events.count);

	output_text(out, "# ");
	heading_print_samples(out, &table->profile->header, table->events, sum.samples);
	if (style->time_slices)
		output_printf(out, " (time slices: %s)", style->time_slices);
	if (table->query->needs & NEED_LATENCY_WEIGHT)
		output_printf(out, "\n# Total weight : %llu\n# Sort order   : %s\n#\n", sum.period,
			      table->query->options.sort ?: table->query->options.usual_keys);
	else
		output_printf(out, "\n# Event count (approx.): %llu\n#\n", sum.period);
	if (table->query->needs & NEED_TYPES &&
	    attr_has_skid(&table->profile->header.events.items[table->events.first]->attr))
		output_text(out, "# " ESTIMATE_NOTE "\n#\n");
}

static void print_upper_titles(struct output *out, const struct layout *layout)
{
	AUTO_OUTPUT struct output line = { 0 };

	output_repeat(&line, ' ',
		      layout->hierarchy ? LEVEL_INDENT * ((s64)layout->table->query->levels - 1) :
					  0);
	vector_foreach(shown, &layout->columns) {
		breakdown_print_title(&line, shown);
		output_text(&line, layout->gap);
	}
	while (line.length && line.data[line.length - 1] == ' ')
		line.length--;
	output_printf(out, "# %s\n", output_string(&line));
}

static void print_titles(struct output *out, const struct layout *layout)
{
	output_text(out, "# ");
	vector_foreach(shown, &layout->columns) {
		int width = shown->full_width;

		output_text(out, shown == layout->columns.items ? "" : layout->gap);
		output_printf(out, "%*.*s", shown->column.key ? -width : width, width,
			      shown->header);
	}
	output_char(out, '\n');
	if (layout->style->cells.separator)
		return;
	output_text(out, "# ");
	vector_foreach(shown, &layout->columns) {
		output_text(out, shown == layout->columns.items ? "" : layout->gap);
		output_repeat(out, '.', shown->full_width);
	}
	output_text(out, "\n#\n");
}

static int hierarchy_indent(const struct layout *layout)
{
	return layout->style->cells.separator ?
		       0 :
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
		output_printf(out, "%*s%s", shown->full_width, shown->header, layout->gap);
		measures_width += shown->full_width + (int)strlen(layout->gap);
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

static void print_cell(struct output *out, const struct layout *layout,
		       const struct shown_column *shown, const struct row *row, bool last)
{
	const struct measure *measure = shown->column.measure;
	const char *color =
		layout->style->color && measure && measure->percent && !measure->classify ?
			percent_color(percent_of(measure_value(measure, row->weights),
						 measure_total(measure, layout->table->totals))) :
			NULL;

	output_text(out, color ?: "");
	size_t start = out->length;
	cell_print(out, layout->table, &layout->style->cells, shown, row);
	if (!last || (shown->column.key && !shown->column.key->ragged))
		output_repeat(out, ' ', shown->full_width - (s64)(out->length - start));
	output_text(out, color ? COLOR_END : "");
}

static void print_row(struct output *out, const struct layout *layout, const struct row *row)
{
	vector_foreach(shown, &layout->columns) {
		output_text(out, shown == layout->columns.items && layout->style->cells.separator ?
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
		output_text(out, first && layout->style->cells.separator ? "" : layout->gap);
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

struct error *report_parse_limit(struct report_style *style, const char *text)
{
	AUTO_FREE char *number = copy_text_part(text, strcspn(text, "%"));
	double percent;

	if (!text_to_double(number, &percent) || percent < 0 || percent > 100)
		return error_usage("the percent limit is a number from 0 to 100, not '%s'", text);
	style->graph.least_percent = style->least_percent = percent;
	return NULL;
}

bool report_shows_row(const struct report_style *style, const struct table *table,
		      const struct row *row)
{
	const char *name = row->subject.frame->name;

	return row_percent(table, row) >= style->least_percent &&
	       row->weights->samples >= style->least_samples &&
	       (!style->symbol_part || row->children.count ||
		(name && strstr(name, style->symbol_part)) ||
		(row->subject.frame->other_name &&
		 strstr(row->subject.frame->other_name, style->symbol_part)));
}

static size_t choose_lines(struct layout *layout, const row_vector *rows)
{
	const struct report_style *style = layout->style;
	size_t chosen = 0;

	vector_foreach(each, rows) {
		const struct row *row = *each;
		size_t at = layout->lines.count;

		if (!report_shows_row(style, layout->table, row) ||
		    (style->most_rows && at >= style->most_rows))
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
				      NO_ENTRY_INDENT +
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

void report_print_table(struct output *out, struct table *table, const struct report_style *style)
{
	struct layout layout = { .table = table,
				 .style = style,
				 .gap = style->cells.separator ?: "  ",
				 .hierarchy = table->query->options.hierarchy };

	if (table->has_trees)
		table_list_passages(table, graph_row_threshold(&style->graph));
	choose_columns(table, &style->cells, &layout.columns);
	choose_lines(&layout, &table->rows);
	if (!style->quiet) {
		print_heading(out, table, style);
		if (table->query->has_breakdowns)
			print_upper_titles(out, &layout);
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
