/*
 * The rows that one interval adds to a store, with the definition of every id that they use. So any
 * batch can be sent without the others. It is text: a line for each row, with the table's name and
 * then its cells, between tabs. An id is a hash of what it stands for, so all hosts agree on it.
 */
#pragma once

#include "profile/profile.h"
#include "store/schema.h"

#define BATCH_HEADING "sear batch 1\n"

struct label {
	const char *name, *value;
};

typedef VECTOR(struct label) label_vector;

struct batch {
	/* The caller sets these. No two batches of a source have the same time. */
	u64 source, time;
	const label_vector *labels; /* of all its samples */

	u64 samples;
	struct output rows;
	struct pair_map defined, sum_numbers;
	VECTOR(struct batch_sum) sums;
};

struct batch_sum {
	u64 series, stack, hits, weight;
};

/* Adds the labels of one thread. They must last until the next call. */
struct labeller {
	void (*add)(void *context, const struct context *thread, label_vector *labels);
	void *context;
};

struct batch_totals {
	u64 milliseconds;
	u64 lost; /* by the kernel */
	u64 dropped; /* for lack of room in the spool */
	u64 unsampled; /* the nanoseconds that short-lived tasks took with them */
};

/* With which a profile must be made. */
struct profile_options batch_profile_options(const struct filter *filter);
void batch_add(struct batch *batch, const struct profile *profile, struct labeller labeller);
/* Gives its text, on the heap, and leaves it empty. Queries for those events will find it even if
 * it has no samples. */
char *batch_finish(struct batch *batch, const struct header *events, struct batch_totals totals);
void batch_free(struct batch *batch);
