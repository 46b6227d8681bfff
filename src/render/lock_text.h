/* The text of `lock report` and `lock contention`. */
#pragma once

#include "analysis/kernel_locks.h"

struct lock_column {
	const char *name, *header;
};

extern const struct lock_column lock_columns[LOCK_FIGURES];

struct lock_style {
	int_vector figures; /* of the columns */
	bool names_first; /* as `report` has them */
	bool by_thread, quiet;
	int most_rows;
};

void lock_table_print(struct output *out, const struct lock_table *table,
		      const struct lock_style *style);
