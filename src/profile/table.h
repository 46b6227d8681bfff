/* The answer to a query for one event, or for several side by side: sorted rows with weights. */
#pragma once

#include "profile/query.h"

/* A stack that counts toward a row, from the frame at which it enters the row's call tree. */
struct passage {
	u32 tally;
	u32 skipped; /* frames before that one, in the direction in which stacks are read */
};

typedef VECTOR(struct row *) row_vector;

struct row {
	struct subject subject;
	u64 first;
	u32 depth; /* the longest of its stacks */
	u32 level; /* in a hierarchy */
	row_vector children; /* in a hierarchy */
	/* Of the first event. Only rows at or above the table's threshold have them. */
	struct passage *passages;
	u32 passage_count, passage_room;
	u32 last_tally; /* while building: a stack counts once, however often it recurses */
	struct weight weights[]; /* by event */
};

struct table {
	const struct profile *profile;
	const struct query *query;
	u32 first_event, event_count;
	bool has_trees;
	row_vector rows; /* the top level, in a hierarchy */
	row_vector leaves; /* the rows that have all the keys */
	struct weight *totals; /* by event: what percentages are of */
	struct arena arena;
};

#define NO_CALL_TREES (-1.0)

/* Rows with at least `tree_percent` of the total are given their passages. */
void table_build(struct table *table, const struct profile *profile, const struct query *query,
		 u32 first_event, u32 event_count, double tree_percent);
void table_free(struct table *table);

/* The row's share of the first event, which --percent-limit looks at. */
double row_percent(const struct table *table, const struct row *row);

static inline double percent_of(u64 part, u64 total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}
