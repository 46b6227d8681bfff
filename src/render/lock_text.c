#include "render/lock_text.h"

#include "base/clock.h"
#include "base/text.h"

#define NAME_WIDTH 20
#define COUNT_WIDTH 10
#define TIME_WIDTH 12

const struct lock_column lock_columns[LOCK_FIGURES] = {
	[LOCK_ACQUIRED] = { "acquired", "acquired" },
	[LOCK_CONTENDED] = { "contended", "contended" },
	[LOCK_MEAN_WAIT] = { "avg_wait", "avg wait" },
	[LOCK_TOTAL_WAIT] = { "wait_total", "total wait" },
	[LOCK_LONGEST_WAIT] = { "wait_max", "max wait" },
	[LOCK_SHORTEST_WAIT] = { "wait_min", "min wait" },
};

static void print_wait(struct output *out, u64 time)
{
	static const struct {
		u64 size;
		const char *name;
	} units[] = { { 3600 * NS_PER_SECOND, "h " },
		      { 60 * NS_PER_SECOND, "m " },
		      { NS_PER_SECOND, "s " },
		      { NS_PER_MS, "ms" },
		      { NS_PER_US, "us" } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (time >= units[i].size) {
			output_printf(out, "%9.2f %s ",
				      (double)((float)time / (float)units[i].size), units[i].name);
			return;
		}
	}
	output_printf(out, "%9llu ns ", time);
}

static void print_header(struct output *out, const struct lock_style *style)
{
	if (style->names_first)
		output_printf(out, "%*s ", NAME_WIDTH, "Name");
	vector_foreach(figure, &style->figures)
		output_printf(out, "%*s ", *figure <= LOCK_CONTENDED ? COUNT_WIDTH : TIME_WIDTH,
			      lock_columns[*figure].header);
	if (!style->names_first)
		output_printf(out, "  %10s   %s", style->by_thread ? "pid" : "type",
			      style->by_thread ? "comm" : "caller");
	output_text(out, "\n\n");
}

static void print_row(struct output *out, const struct lock_row *row,
		      const struct lock_style *style)
{
	if (style->names_first && strlen(row->name) < NAME_WIDTH)
		output_printf(out, "%*s ", NAME_WIDTH, row->name);
	else if (style->names_first)
		output_printf(out, " %.*s... ", NAME_WIDTH - 4, row->name);
	vector_foreach(figure, &style->figures) {
		if (*figure <= LOCK_CONTENDED)
			output_printf(out, "%*llu ", COUNT_WIDTH, row->figures[*figure]);
		else
			print_wait(out, row->figures[*figure]);
	}
	if (!style->names_first && style->by_thread)
		output_printf(out, "  %10d   %s", row->tid, row->name);
	else if (!style->names_first)
		output_printf(out, "  %10s   %s", row->type, row->name);
	output_char(out, '\n');
}

void lock_table_print(struct output *out, const struct lock_table *table,
		      const struct lock_style *style)
{
	int left = style->most_rows;

	if (!style->quiet)
		print_header(out, style);
	vector_foreach(row, &table->rows)
		if (row->figures[LOCK_ACQUIRED] && left-- > 0)
			print_row(out, row, style);
}
