#include "render/cells.h"

#define PERCENT_WIDTH 8
#define PART_WIDTH 7
#define NUMBER_WIDTH 12
#define NAMELESS_DSO_WIDTH 16
#define ADDRESS_WIDTH 22 /* with its level, and 0x, which the address 0 lacks */

static const char *only_name(const struct filter *filter, const struct sort_key *key)
{
	const text_vector *names = key == &sort_keys[KEY_COMM]	 ? &filter->comms :
				   key == &sort_keys[KEY_DSO]	 ? &filter->dsos :
				   key == &sort_keys[KEY_SYMBOL] ? &filter->symbols :
								   NULL;

	return names && names->count == 1 ? names->items[0] : NULL;
}

const char *elided_name(const struct query *query, const struct filter *filter,
			const struct sort_key *key)
{
	if (query->options.hierarchy)
		return NULL;
	vector_foreach(column, &query->columns)
		if (column->key && !only_name(filter, column->key))
			return only_name(filter, key);
	return NULL;
}

static int key_width(const struct table *table, const struct cell_style *style,
		     const struct sort_key *key)
{
	AUTO_OUTPUT struct output text = { 0 };
	size_t width = MAX(strlen(key->header), (size_t)key->least_width);
	bool pad_for_nameless = key == &sort_keys[KEY_DSO] && !style->separator &&
				!style->widths.count && !table->profile->options.filter->dsos.count;

	vector_foreach(row, &table->leaves) {
		text.length = 0;
		key_text(key, &text, &(*row)->subject, &style->keys);
		width = MAX(width, text.length);
		if (pad_for_nameless && frame_is_nameless((*row)->subject.frame))
			width = MAX(width, NAMELESS_DSO_WIDTH);
		if (key == &sort_keys[KEY_SYMBOL] && !(*row)->subject.frame->name)
			width = MAX(width, ADDRESS_WIDTH);
	}
	return (int)width;
}

static bool has_part(const struct table *table, const struct measure *breakdown, size_t part)
{
	return table->all_parts.periods[breakdown - breakdowns][part];
}

static const char *part_titles(struct table *table, const struct measure *breakdown)
{
	AUTO_OUTPUT struct output text = { 0 };

	for (size_t part = 0; part < MOST_PARTS; part++)
		if (has_part(table, breakdown, part))
			output_printf(&text, "%*s", PART_WIDTH, breakdown->parts[part]);
	return arena_text(&table->arena, output_string(&text));
}

static void print_parts(struct output *out, const struct table *table,
			const struct cell_style *style, const struct measure *breakdown,
			const struct row *row)
{
	const u64 *periods = row->parts->periods[breakdown - breakdowns];
	u64 total = 0;

	for (size_t part = 0; part < MOST_PARTS; part++)
		total += periods[part];
	for (size_t part = 0; part < MOST_PARTS; part++)
		if (has_part(table, breakdown, part))
			output_printf(out, " %*.1f%%", style->separator ? 0 : PART_WIDTH - 2,
				      percent_of(periods[part], total));
}

void choose_columns(struct table *table, const struct cell_style *style,
		    shown_column_vector *columns)
{
	const struct query *query = table->query;
	const int_vector *widths = &style->widths;
	bool has_children = query->options.children &&
			    !(query->options.fields && *query->options.fields != '+');

	for (size_t i = 0; i < query->columns.count; i++) {
		struct shown_column shown = { .column = query->columns.items[i] };
		const struct measure *measure = shown.column.measure;

		if (measure && measure->classify) {
			shown.header = part_titles(table, measure);
			shown.full_width = (int)strlen(shown.header);
			vector_add(columns, shown);
			continue;
		}
		if (measure) {
			shown.header = has_children && measure == &measures[MEASURE_OVERHEAD] ?
					       "Self" :
					       measure->header;
			shown.width = measure->percent ? PERCENT_WIDTH : NUMBER_WIDTH;
		} else if (elided_name(query, table->profile->options.filter, shown.column.key)) {
			continue;
		} else {
			shown.header = shown.column.key->header;
			shown.width = key_width(table, style, shown.column.key);
		}
		if (i < widths->count && widths->items[i])
			shown.width = widths->items[i];
		shown.full_width = measure ? MAX(shown.width * (int)table->events.count,
						 (int)strlen(shown.header)) :
					     shown.width;
		vector_add(columns, shown);
	}
}

static void print_measure(struct output *out, const struct table *table,
			  const struct cell_style *style, const struct shown_column *shown,
			  const struct row *row)
{
	const struct measure *measure = shown->column.measure;
	int width = style->separator ? 0 : shown->width - 1;

	for (u32 event = 0; event < table->events.count; event++) {
		u64 value = measure_value(measure, &row->weights[event]);

		if (measure->percent)
			output_printf(
				out, " %*.2f%%", MAX(width - 1, 0),
				percent_of(value, measure_total(measure, &table->totals[event])));
		else
			output_printf(out, " %*llu", width, value);
	}
}

static void print_key(struct output *out, const struct cell_style *style,
		      const struct shown_column *shown, const struct row *row)
{
	const char *separator = style->separator;
	size_t start = out->length;

	key_text(shown->column.key, out, &row->subject, &style->keys);
	out->length = MIN(out->length, start + (size_t)shown->width);
	/* A name must not look like two fields. */
	for (size_t i = start; separator && i < out->length; i++)
		if (out->data[i] == *separator)
			out->data[i] = '.';
}

void cell_print(struct output *out, const struct table *table, const struct cell_style *style,
		const struct shown_column *shown, const struct row *row)
{
	if (shown->column.key)
		print_key(out, style, shown, row);
	else if (shown->column.measure->classify)
		print_parts(out, table, style, shown->column.measure, row);
	else
		print_measure(out, table, style, shown, row);
}

void breakdown_print_title(struct output *out, const struct shown_column *shown)
{
	const struct measure *measure = shown->column.measure;

	if (!measure || !measure->classify) {
		output_repeat(out, ' ', shown->full_width);
		return;
	}
	int room = shown->full_width - (int)strlen(measure->header) - 2;
	output_repeat(out, '-', room / 2);
	output_printf(out, room < 0 ? " %s" : " %s ", measure->header);
	output_repeat(out, '-', room - room / 2);
}
