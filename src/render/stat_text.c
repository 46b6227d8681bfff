#include "render/stat_text.h"

#include "base/clock.h"
#include "base/quote.h"
#include "render/json.h"

#include <locale.h>
#include <math.h>

#define FIGURE_WIDTH 35
#define COLUMN_WIDTH 20
#define HEADING_EVERY 25

static const struct {
	const char *key, *title;
} units[] = {
	[BY_CPU] = { "cpu", " CPU       " },
	[BY_NOTHING] = { NULL, "" },
	[BY_SOCKET] = { "socket", " socket cpus" },
	[BY_DIE] = { "die", " die          cpus" },
	[BY_CORE] = { "core", " core            cpus" },
	[BY_THREAD] = { "thread", "             comm-pid     " },
	[BY_NODE] = { "node", " node   cpus" },
	[BY_CLUSTER] = { "cluster", " cluster           cpus" },
	[BY_CACHE] = { "cache", " cache                cpus" },
};

struct printer {
	struct output *out;
	const struct stat_style *style;
	const struct count_table *table;
	const u64 *time; /* of an interval */
	int unit_width;
	bool line_started;
	struct json json;
};

static bool is_text(const struct printer *printer)
{
	return !printer->style->json && !printer->style->separator;
}

/* Spaced as perf's lines are. */
static void start_json(struct printer *printer)
{
	if (printer->line_started)
		return;
	printer->json = (struct json){ printer->out, .comma = ", ", .colon = " : " };
	json_begin_object(&printer->json, NULL);
}

/* One field of CSV or JSON. */
static void print_field(struct printer *printer, const char *key, const char *text, bool is_string)
{
	const char *separator = printer->style->separator;

	if (separator) {
		output_text(printer->out, printer->line_started ? separator : "");
		output_csv(printer->out, text, is_string ? separator : NULL);
	} else {
		start_json(printer);
		if (is_string)
			json_text(&printer->json, key, text);
		else
			json_verbatim(&printer->json, key, text, strlen(text));
	}
	printer->line_started = true;
}

#define PRINT_NUMBER(printer, key, ...)                            \
	do {                                                       \
		AUTO_FREE char *number = format_text(__VA_ARGS__); \
		print_field(printer, key, number, false);          \
	} while (0)

static void end_line(struct printer *printer)
{
	if (printer->style->json) {
		start_json(printer);
		json_end_object(&printer->json);
		json_free(&printer->json);
	}
	output_char(printer->out, '\n');
	printer->line_started = false;
}

/* Returns the width to which aligned text pads it. */
static int format_label(const struct count_table *table, const int *ids, bool bare_cpu,
			struct output *label)
{
	enum aggregation by = table->aggregation;

	if (by == BY_THREAD) {
		output_printf(label, "%s-%d", table->threads.items[ids[0]].comm,
			      table->threads.items[ids[0]].tid);
		return 0;
	}
	output_text(label, by == BY_CPU ? (bare_cpu ? "" : "CPU") : by == BY_NODE ? "N" : "S");
	if (by == BY_CPU || by == BY_NODE || by == BY_SOCKET) {
		output_printf(label, "%d", ids[0]);
		return by == BY_CPU ? 10 : 6;
	}
	output_printf(label, "%d-D", ids[0]);
	if (by == BY_CACHE)
		output_printf(label, "%d-L%d-ID", ids[1], ids[2]);
	else if (by != BY_DIE)
		output_printf(label, "%d-%s", ids[1], by == BY_CORE ? "C" : "CLS");

	int width = (int)label->length + 8;
	output_printf(label, "%d", ids[by == BY_DIE ? 1 : by == BY_CACHE ? 3 : 2]);
	return width;
}

static void start_line(struct printer *printer, const struct count_row *row, u32 cpus)
{
	enum aggregation by = printer->table->aggregation;
	bool has_cpus = by != BY_CPU && by != BY_THREAD && by != BY_NOTHING;
	AUTO_OUTPUT struct output label = { 0 }, time = { 0 };

	if (printer->time) {
		output_time(&time, *printer->time, printer->style->json ? 0 : 6, true);
		if (is_text(printer))
			output_printf(printer->out, "%s ", output_string(&time));
		else
			print_field(printer, "interval", output_string(&time), false);
	}
	if (printer->style->first_field) {
		output_padded(&time, printer->style->first_field, 16);
		print_field(printer, "", output_string(&time), false);
	}
	if (by == BY_NOTHING)
		return;

	int width = format_label(printer->table, row->ids, printer->style->json, &label);
	if (!is_text(printer)) {
		print_field(printer, units[by].key, output_string(&label), true);
		if (has_cpus)
			PRINT_NUMBER(printer, "aggregate-number", "%u", cpus);
	} else if (by == BY_THREAD) {
		const struct counted_thread *thread = &printer->table->threads.items[row->ids[0]];

		output_printf(printer->out, "%16s-%-8d ", thread->comm, thread->tid);
	} else {
		output_printf(printer->out, has_cpus ? "%-*s %4u " : "%-*s %.0u", width,
			      output_string(&label), has_cpus ? cpus : 0);
	}
}

static double percent_error(const struct spread *spread)
{
	return spread->mean != 0 ? 100 * spread_error(spread) / spread->mean : 0;
}

static double percent_running(const struct cell *cell)
{
	return cell->running.mean == cell->enabled.mean ?
		       100 :
		       100 * cell->running.mean / cell->enabled.mean;
}

static const char *absence(const struct selector *event)
{
	return event->unsupported ? "<not supported>" : "<not counted>";
}

static int decimals_of(const struct selector *event)
{
	return floor(event->scale) != event->scale ? 2 : 0;
}

static void format_figure(struct output *out, const struct figure *figure)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	output_printf(out, figure->format, figure->value);
#pragma GCC diagnostic pop
}

static void print_text_figure(struct printer *printer, const struct figure *figure)
{
	AUTO_OUTPUT struct output text = { 0 };

	if (figure && !isnan(figure->value)) {
		output_text(&text, " # ");
		format_figure(&text, figure);
		output_printf(&text, " %s", figure->name);
	}
	output_padded(printer->out, output_string(&text), -FIGURE_WIDTH);
}

static void print_text_cell(struct printer *printer, const struct selector *event,
			    const struct cell *cell, const struct figure *figure)
{
	struct output *out = printer->out;
	bool counted = cell_is_counted(cell);

	if (counted)
		output_printf(out, printer->style->big_numbers ? "%'18.*f " : "%18.*f ",
			      decimals_of(event), cell->value.mean * event->scale);
	else
		output_printf(out, "%18s ", absence(event));
	output_printf(out, "%-*s %-*s", printer->unit_width, event->unit ?: "", counted ? 32 : 25,
		      event->name);
	if (event->cgroup) {
		output_char(out, ' ');
		output_printable(out, event->cgroup);
	}
	print_text_figure(printer, figure);
	if (percent_error(&cell->value) != 0)
		output_printf(out, "  ( +-%6.2f%% )", percent_error(&cell->value));
	if (cell->running.mean != cell->enabled.mean)
		output_printf(out, "  (%.2f%%)", percent_running(cell));
}

/* In CSV a figure has as many decimals as in text, and nothing else. */
static void print_figure_value(struct printer *printer, const char *key,
			       const struct figure *figure)
{
	bool known = figure && !isnan(figure->value);

	if (printer->style->json)
		PRINT_NUMBER(printer, key, "%f", known ? figure->value : 0);
	else if (known)
		PRINT_NUMBER(printer, key, "%.*f", strchr(figure->format, '.')[1] - '0',
			     figure->value);
	else
		print_field(printer, key, "", false);
}

static void print_figure_fields(struct printer *printer, const struct figure *figure)
{
	print_figure_value(printer, "metric-value", figure);
	print_field(printer, "metric-unit", figure && !isnan(figure->value) ? figure->name : "",
		    true);
}

static bool has_cgroups(const struct count_table *table)
{
	vector_foreach(event, table->events)
		if (event->cgroup)
			return true;
	return false;
}

static void print_cell_fields(struct printer *printer, const struct selector *event,
			      const struct cell *cell, const struct figure *figure)
{
	bool json = printer->style->json;
	AUTO_FREE char *value =
		format_text("%.*f", json ? 6 : decimals_of(event), cell->value.mean * event->scale);

	print_field(printer, "counter-value", cell_is_counted(cell) ? value : absence(event), json);
	print_field(printer, "unit", event->unit ?: "", true);
	print_field(printer, "event", event->name, true);
	if (has_cgroups(printer->table))
		print_field(printer, "cgroup", event->cgroup ?: "", true);
	if (cell->value.count > 1)
		PRINT_NUMBER(printer, "variance", "%.2f%s", percent_error(&cell->value),
			     json ? "" : "%");
	PRINT_NUMBER(printer, "event-runtime", "%.0f", cell->running.mean);
	PRINT_NUMBER(printer, "pcnt-running", "%.2f", percent_running(cell));
	print_figure_fields(printer, figure);
}

/* An event's second and later figures get lines of their own, in which the count's fields are
 * empty. */
static void print_further_figure(struct printer *printer, const struct cell *cell,
				 const struct figure *figure)
{
	if (is_text(printer)) {
		output_repeat(printer->out, ' ', 18 + 1 + printer->unit_width + 1 + 32);
		print_text_figure(printer, figure);
		return;
	}
	for (int i = 0; printer->style->separator &&
			i < 5 + has_cgroups(printer->table) + (cell->value.count > 1);
	     i++)
		print_field(printer, "", "", false);
	print_figure_fields(printer, figure);
}

static void print_cell(struct printer *printer, const struct count_row *row, u32 index)
{
	const struct count_table *table = printer->table;
	struct selector event = table->events->items[index];
	const struct cell *cell = &row->cells[index];
	SCOPED(free_scoped) figure_vector figures = { 0 };

	if (count_table_shown_as(table, index) != index ||
	    (!cell->cpus && table->aggregation != BY_NOTHING) ||
	    (printer->style->hide_zero_rows && cell->value.mean == 0))
		return;

	AUTO_FREE char *name = count_table_name(table, index);
	event.name = name;
	figures_of(table, printer->style->metrics, row, index, &figures);
	start_line(printer, row, cell->cpus);
	(is_text(printer) ? print_text_cell : print_cell_fields)(printer, &event, cell,
								 figures.items);
	end_line(printer);
	for (size_t i = 1; i < figures.count; i++) {
		if (isnan(figures.items[i].value))
			continue;
		start_line(printer, row, cell->cpus);
		print_further_figure(printer, cell, &figures.items[i]);
		end_line(printer);
	}
}

static int compare_counts(const void *left, const void *right, void *context)
{
	const struct count_row *a = *(struct count_row *const *)left,
			       *b = *(struct count_row *const *)right;
	u32 event = *(const u32 *)context;

	return COMPARE(b->cells[event].value.mean, a->cells[event].value.mean) ?:
		       COMPARE(a->ids[0], b->ids[0]);
}

/* CPUs and threads are listed under each event, the busiest thread first; larger units list their
 * events. */
static void print_cells(struct printer *printer)
{
	const struct count_table *table = printer->table;
	size_t count = table->rows.count;
	AUTO_FREE struct count_row **rows =
		copy_bytes((const void *)table->rows.items, count * sizeof(*rows));

	if (table->aggregation != BY_CPU && table->aggregation != BY_THREAD) {
		for (size_t row = 0; row < count; row++)
			for (u32 event = 0; event < table->events->count; event++)
				print_cell(printer, rows[row], event);
		return;
	}
	for (u32 event = 0; event < table->events->count; event++) {
		if (table->aggregation == BY_THREAD)
			qsort_r((void *)rows, count, sizeof(*rows), compare_counts, &event);
		for (size_t row = 0; row < count; row++)
			print_cell(printer, rows[row], event);
	}
}

/* The figures of a row, in columns that are the same for every row. */
static void figure_columns(const struct printer *printer, const struct count_row *row,
			   figure_vector *figures)
{
	for (u32 event = 0; event < printer->table->events->count; event++)
		figure_columns_of(printer->table, printer->style->metrics, row, event, figures);
}

static void print_figure_titles(struct printer *printer, const struct count_row *row)
{
	SCOPED(free_scoped) figure_vector figures = { 0 };
	AUTO_OUTPUT struct output start = { 0 };
	struct printer measurer = *printer;
	const char *key = units[printer->table->aggregation].key;

	figure_columns(printer, row, &figures);
	measurer.out = &start;
	start_line(&measurer, row, 0);
	output_repeat(printer->out, ' ', is_text(printer) ? (s64)start.length : 0);
	if (printer->time && !is_text(printer))
		print_field(printer, "", "time", true);
	if (key && !is_text(printer))
		print_field(printer, "", key, true);
	if (key && !is_text(printer) && printer->table->aggregation != BY_CPU &&
	    printer->table->aggregation != BY_THREAD)
		print_field(printer, "", "cpus", true);
	vector_foreach(figure, &figures) {
		if (is_text(printer))
			output_printf(printer->out, "%*s ", COLUMN_WIDTH, figure->name);
		else
			print_field(printer, "", figure->name, true);
	}
	end_line(printer);
}

static void print_figure_rows(struct printer *printer, bool titles)
{
	if (titles && printer->table->rows.count && !printer->style->json)
		print_figure_titles(printer, printer->table->rows.items[0]);
	vector_foreach(row, &printer->table->rows) {
		SCOPED(free_scoped) figure_vector figures = { 0 };

		figure_columns(printer, *row, &figures);
		start_line(printer, *row, printer->table->events->count ? (*row)->cells->cpus : 0);
		vector_foreach(figure, &figures) {
			AUTO_OUTPUT struct output value = { 0 };

			if (!isnan(figure->value))
				output_printf(&value, "%.*f", strchr(figure->format, '.')[1] - '0',
					      figure->value);
			if (is_text(printer))
				output_printf(printer->out, "%*s ",
					      MAX(COLUMN_WIDTH, (int)strlen(figure->name)),
					      output_string(&value));
			else
				print_field(printer, figure->name, output_string(&value),
					    printer->style->json);
		}
		end_line(printer);
	}
}

static void print_body(struct printer *printer, bool titles)
{
	locale_t own = is_text(printer) && printer->style->big_numbers ?
			       newlocale(LC_NUMERIC_MASK, "", (locale_t)0) :
			       (locale_t)0;
	locale_t old = uselocale(own);

	printer->unit_width = (int)strlen("msec");
	vector_foreach(event, printer->table->events)
		printer->unit_width = MAX(printer->unit_width, (int)strlen(event->unit ?: ""));
	if (printer->style->figures_only)
		print_figure_rows(printer, titles);
	else
		print_cells(printer);
	uselocale(old);
	if (own)
		freelocale(own);
}

void stat_print_interval(struct output *out, const struct stat_style *style,
			 const struct count_table *table, u64 time, u32 number)
{
	struct printer printer = { .out = out, .style = style, .table = table, .time = &time };
	bool titles = is_text(&printer) ? number % HEADING_EVERY == 0 : !number;

	if (titles && is_text(&printer) && !style->figures_only)
		output_printf(out, "#           time%s             counts unit events\n",
			      units[table->aggregation].title);
	print_body(&printer, titles);
}

static void print_run_times(struct output *out, const struct stat_style *style,
			    const struct count_table *table)
{
	double mean = table->elapsed.mean / NS_PER_SECOND,
	       error = spread_error(&table->elapsed) / NS_PER_SECOND;
	int decimals = 2 + (error > 1 ? 0 :
			    error > 0 ? (int)ceil(-log10(error)) :
					7),
	    indent = MAX(16 - decimals, 1);

	if (style->table) {
		output_printf(out, "%*s# Table of individual measurements:\n", indent, "");
		vector_foreach(time, &table->run_times) {
			double seconds = (double)*time / NS_PER_SECOND;

			output_printf(out, " %17.*f (%+.*f) ", decimals, seconds, decimals,
				      seconds - mean);
			output_repeat(
				out, '#',
				1 + (s64)fmin(fabs(100 * (seconds - mean) / seconds) / 5, 100));
			output_char(out, '\n');
		}
		output_printf(out, "\n%*s# Final result:\n", indent, "");
	}
	output_printf(out, " %17.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n", decimals,
		      mean, decimals, error, percent_error(&table->elapsed));
}

void stat_print_totals(struct output *out, const struct stat_style *style,
		       const struct count_table *table, const u64 *times)
{
	struct printer printer = { .out = out, .style = style, .table = table };

	if (is_text(&printer)) {
		output_text(out, "\n Performance counter stats for ");
		output_printable(out, style->subject);
		if (table->run_times.count > 1)
			output_printf(out, " (%zu runs)", table->run_times.count);
		output_text(out, ":\n\n");
	}
	print_body(&printer, true);
	if (!is_text(&printer))
		return;
	output_text(out, table->events->count ? "\n" : "");
	if (table->run_times.count > 1) {
		print_run_times(out, style, table);
		return;
	}
	output_printf(out, " %17.9f seconds time elapsed\n\n", table->elapsed.mean / NS_PER_SECOND);
	if (times)
		output_printf(out, " %17.9f seconds user\n %17.9f seconds sys\n\n\n",
			      (double)times[0] / NS_PER_SECOND, (double)times[1] / NS_PER_SECOND);
}
