/* The figures beside the counts: the metrics that were asked for, or else the usual ratios and
 * rates. */
#pragma once

#include "count/count_table.h"
#include "count/metrics.h"

struct figure {
	double value; /* NAN if it cannot be computed */
	const char *format; /* for the value in aligned text */
	char name[96];
	bool is_rate; /* says no more than the count does */
};

typedef VECTOR(struct figure) figure_vector;

/* Adds those that belong beside an event's cell. `plan` may be NULL. */
void figures_of(const struct count_table *table, const struct metric_plan *plan,
		const struct count_row *row, u32 event, figure_vector *figures);
/* The same without the rates, and with a figure of NAN where one cannot be computed, so that all
 * rows match. */
void figure_columns_of(const struct count_table *table, const struct metric_plan *plan,
		       const struct count_row *row, u32 event, figure_vector *figures);
