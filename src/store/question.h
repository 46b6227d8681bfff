/* Which of a store's samples are wanted, and that as SQL. This is the planner of both engines. */
#pragma once

#include "store/store.h"

struct condition {
	char *name;
	text_vector values; /* any of them; "" stands for a label that is absent */
	bool negated;
};

/* A zero-filled one asks for everything. */
struct question {
	u64 since, until; /* of the start of an interval, in seconds; 0 for no bound */
	VECTOR(struct condition) conditions;
};

#define LABEL_NAME_PATTERN "[a-z_][a-z0-9_.-]*"

/* NAME=VALUE or NAME!=VALUE. The names "since" and "until" take a time. */
FALLIBLE struct error *question_add(struct question *question, const char *text, u64 now);
/* Gives it a condition that has no values yet. */
struct condition *question_restrict(struct question *question, const char *name);
void question_copy(struct question *copy, const struct question *question);
void question_free(struct question *question);

/* "2h" or "7d" before `now`, a local date with or without its time, or @SECONDS. */
FALLIBLE struct error *moment_parse(const char *text, u64 now, u64 *seconds);
/* A number with s, m, h, d or w, in seconds. */
bool length_parse(const char *text, u64 *seconds);

/* A subquery: the columns series, sender, and k0, k1... for the values of those labels. */
void question_write_series(const struct store *store, const struct question *question,
			   const text_vector *labels, struct output *sql);
/* For the column `time`. */
void question_write_times(const struct question *question, struct output *sql);

/* What the agents that have such series say of that time. */
struct coverage {
	u64 intervals, first, last, end; /* the starts of the first and last, and the latest end */
	u64 milliseconds, taken, lost, dropped, unsampled;
};

FALLIBLE struct error *question_cover(struct store *store, const struct question *question,
				      struct coverage *coverage);
/* The values of a label in the series that pass, of agents that ran in that time. In order. */
FALLIBLE struct error *question_values(struct store *store, const struct question *question,
				       const char *label, text_vector *values);
FALLIBLE struct error *store_label_names(struct store *store, text_vector *names);
