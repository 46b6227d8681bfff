/* The answer to a query for one event, or for several side by side: sorted rows with weights. */
#pragma once

#include "profile/query.h"
#include "profile/selection.h"

/* A stack that counts toward a row, from the frame at which it enters the row's call tree. */
struct passage {
	u32 tally;
	u32 skipped; /* frames before that one, in the direction in which stacks are read */
};

struct parts {
	u64 periods[BREAKDOWN_COUNT][MOST_PARTS];
};

typedef VECTOR(struct row *) row_vector;

struct row {
	struct subject subject;
	u64 first;
	u32 depth; /* the longest of its stacks */
	u32 level; /* in a hierarchy */
	row_vector children; /* in a hierarchy */
	/* Of the first event. They are listed on demand. */
	struct passage *passages;
	u32 passage_count, passage_room;
	u32 last_tally; /* while building: a stack counts once, however often it recurses */
	u32 number; /* among the leaves */
	struct parts *parts; /* if the query has breakdowns */
	struct weight weights[]; /* by event */
};

struct table {
	const struct profile *profile;
	const struct query *query;
	struct event_range events;
	bool has_trees;
	row_vector rows; /* the top level, in a hierarchy */
	row_vector leaves; /* the rows that have all the keys */
	struct weight *totals; /* by event: what percentages are of */
	struct parts all_parts;
	struct builder *builder;
	struct arena arena;
};

/* The table must stay where it is. */
void table_build(struct table *table, const struct profile *profile, const struct query *query,
		 struct event_range events, bool has_trees);
/* These list the passages of all rows with at least so much of the total, or of one leaf. */
void table_list_passages(struct table *table, double least_percent);
void table_list_row(struct table *table, struct row *row);
void table_free(struct table *table);

/* The row's share of the first event, which --percent-limit looks at. */
double row_percent(const struct table *table, const struct row *row);

static inline double percent_of(u64 part, u64 total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}
