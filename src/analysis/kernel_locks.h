/* The waits for the kernel's own locks, from the tracepoints lock:contention_*. */
#pragma once

#include "replay/recording.h"

enum lock_figure {
	LOCK_ACQUIRED,
	LOCK_CONTENDED,
	LOCK_MEAN_WAIT,
	LOCK_TOTAL_WAIT,
	LOCK_LONGEST_WAIT,
	LOCK_SHORTEST_WAIT,
	LOCK_FIGURES
};

enum lock_grouping { LOCKS_BY_ADDRESS, LOCKS_BY_NAME, LOCKS_BY_STACK, LOCKS_BY_THREAD };

struct lock_options {
	enum lock_grouping grouping;
	enum lock_figure key; /* the rows are sorted by it */
	int max_stack, skipped_frames;
};

struct lock_row {
	char *name; /* of its thread, or else of the first caller that had to wait */
	const char *type; /* of that caller's lock */
	s32 tid;
	u64 order, figures[LOCK_FIGURES];
};

struct lock_table {
	VECTOR(struct lock_row) rows;
	u64 unpaired; /* waits of which only one end was seen */
};

/* Free the table even after an error. */
FALLIBLE struct error *lock_table_read(struct lock_table *table, struct recording *recording,
				       const struct lock_options *options);
void lock_table_free(struct lock_table *table);
