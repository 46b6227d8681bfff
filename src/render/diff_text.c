#include "render/diff_text.h"

#include "render/cells.h"

#define NUMBER_WIDTH 14
#define FORMULA_WIDTH 70

enum cell_kind { CELL_BASELINE, CELL_VALUE, CELL_FORMULA, CELL_PERIOD, CELL_KEY };

struct diff_column {
	enum cell_kind kind;
	u32 index; /* of the file, or of the key */
	char *header;
	int width;
};

struct printer {
	struct output *out;
	const struct comparison *comparison;
	const struct diff_style *style;
	const char *gap;
	VECTOR(struct diff_column) columns;
};

static void add_column(struct printer *printer, enum cell_kind kind, u32 file, const char *title,
		       int width)
{
	char *header = printer->comparison->file_count > 2 ? format_text("%s/%u", title, file) :
							     copy_text(title);

	vector_add(&printer->columns,
		   (struct diff_column){ kind, file, header, MAX(width, (int)strlen(header)) });
}

static void choose_diff_columns(struct printer *printer)
{
	static const char *const titles[] = { "Delta Abs", "Delta", "Ratio", "Weighted diff" };
	const struct comparison *comparison = printer->comparison;
	const struct diff_style *style = printer->style;

	for (u32 file = 0; file < comparison->file_count; file++) {
		if (file)
			add_column(printer, CELL_VALUE, file, titles[style->formula.kind],
				   style->formula.kind >= COMPUTE_RATIO ? NUMBER_WIDTH : 7);
		else
			add_column(printer, CELL_BASELINE, file, "Baseline", 0);
		if (file && style->formulas)
			add_column(printer, CELL_FORMULA, file, "Formula", FORMULA_WIDTH);
		if (style->periods)
			add_column(printer, CELL_PERIOD, file, file ? "Period" : "Base period",
				   NUMBER_WIDTH);
	}
	for (u32 i = 0; i < comparison->keys.count; i++) {
		const struct sort_key *key = comparison->keys.items[i];
		size_t width = strlen(key->header);

		vector_foreach(row, &comparison->rows)
			width = MAX(width, strlen((*row)->cells[i]));
		if (!elided_name(comparison->query, style->filter, key))
			vector_add(&printer->columns,
				   (struct diff_column){ CELL_KEY, i, copy_text(key->header),
							 (int)width });
	}
}

static void print_titles(const struct printer *printer, bool first_event)
{
	struct output *out = printer->out;
	const struct diff_style *style = printer->style;

	output_printf(out, "%s# Event '%s'\n#\n", first_event ? "" : "\n",
		      printer->comparison->event_name);
	if (printer->comparison->file_count > 2 || style->verbose) {
		output_text(out, "# Data files:\n");
		for (u32 file = 0; file < printer->comparison->file_count; file++) {
			output_printf(out, "#  [%u] ", file);
			output_printable(out, style->paths[file]);
			output_text(out, file ? " \n" : " (Baseline)\n");
		}
		output_text(out, "#\n");
	}
	vector_foreach(column, &printer->columns) {
		output_text(out, column == printer->columns.items ? "# " : printer->gap);
		output_padded(out, column->header,
			      column->kind == CELL_KEY ? -column->width : column->width);
	}
	output_char(out, '\n');
	if (style->separator)
		return;
	vector_foreach(column, &printer->columns) {
		output_text(out, column == printer->columns.items ? "# " : printer->gap);
		output_repeat(out, '.', column->width);
	}
	output_text(out, "\n#\n");
}

static void print_formula(struct output *text, const struct printer *printer,
			  const struct compared_row *row, u32 file)
{
	const struct diff_formula *formula = &printer->style->formula;
	const struct cost *totals = printer->comparison->totals;
	u64 own = row->costs[file].period, base = row->costs->period;

	if (formula->kind == COMPUTE_RATIO)
		output_printf(text, "%llu / %llu", own, base);
	else if (formula->kind == COMPUTE_WEIGHTED)
		output_printf(text, "(%llu * %lld) - (%llu * %lld)", own, formula->new_weight, base,
			      formula->base_weight);
	else
		output_printf(text, "(%llu * 100 / %llu) - (%llu * 100 / %llu)", own,
			      totals[file].period, base, totals->period);
}

static void print_cell(struct output *text, const struct printer *printer,
		       const struct diff_column *column, const struct compared_row *row)
{
	const struct diff_formula *formula = &printer->style->formula;
	const char *separator = printer->style->separator;
	double value;

	if (column->kind == CELL_KEY) {
		for (const char *at = row->cells[column->index]; *at; at++)
			output_char(text, (char)(separator && *at == *separator ? '.' : *at));
	} else if (!row->costs[column->index].samples &&
		   (column->index || column->kind != CELL_PERIOD)) {
		return;
	} else if (column->kind == CELL_BASELINE) {
		output_printf(text, "%.2f%s",
			      percent_of(row->costs->period, printer->comparison->totals->period),
			      separator ? "" : "%");
	} else if (column->kind == CELL_PERIOD) {
		output_printf(text, "%llu", row->costs[column->index].period);
	} else if (column->kind == CELL_FORMULA) {
		print_formula(text, printer, row, column->index);
	} else if (!diff_formula_value(formula, printer->comparison, row, column->index, &value)) {
		output_text(text, "N/A");
	} else if (formula->kind >= COMPUTE_RATIO) {
		output_printf(text, "%14.*f", formula->kind == COMPUTE_RATIO ? 6 : 0, value);
	} else {
		output_printf(text, "%+.2f%%", value);
	}
}

void diff_print(struct output *out, const struct comparison *comparison,
		const struct diff_style *style, bool first_event)
{
	struct printer printer = { out, comparison, style, style->separator ?: "  " };
	AUTO_OUTPUT struct output text = { 0 };

	choose_diff_columns(&printer);
	if (!style->quiet)
		print_titles(&printer, first_event);
	vector_foreach(row, &comparison->rows) {
		if (style->baseline_only && !((*row)->costs->samples &&
					      compared_row_is_in(*row, 1, comparison->file_count)))
			continue;
		vector_foreach(column, &printer.columns) {
			bool ragged = column->kind == CELL_KEY &&
				      column == vector_last(&printer.columns) &&
				      comparison->keys.items[column->index]->ragged;

			text.length = 0;
			print_cell(&text, &printer, column, *row);
			output_text(out, column == printer.columns.items && style->separator ?
						 "" :
						 printer.gap);
			output_padded(out, output_string(&text),
				      ragged ? 0 :
				      column->kind == CELL_KEY || style->separator ?
					       -column->width :
					       column->width);
		}
		output_char(out, '\n');
	}
	vector_foreach(column, &printer.columns)
		free(column->header);
	vector_free(&printer.columns);
}
