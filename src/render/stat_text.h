/* The output of `stat`: aligned text, CSV or JSON lines, with perf's fields in perf's order. */
#pragma once

#include "count/figures.h"

struct stat_style {
	const char *separator; /* set for CSV */
	bool json;
	bool big_numbers; /* aligned text follows the locale; CSV and JSON never do */
	bool figures_only, table, hide_zero_rows;
	const struct metric_plan *metrics; /* or NULL */
	const char *first_field; /* of each line of CSV that has no time; or NULL */
	const char *subject; /* what was counted, for the heading */
};

/* `number` counts the intervals from 0, and `time` is that since the start. */
void stat_print_interval(struct output *out, const struct stat_style *style,
			 const struct count_table *table, u64 time, u32 number);
/* `times` is the workload's user and system time, or NULL. */
void stat_print_totals(struct output *out, const struct stat_style *style,
		       const struct count_table *table, const u64 *times);
