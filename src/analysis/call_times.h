/* How long the marked calls took, and what the slow ones did that the usual ones did not. */
#pragma once

#include "profile/selection.h"

#define CONTRAST_ROWS 3

struct call_times {
	const char *name;
	marked_call_vector calls; /* from the fastest */
	u64 sum;
};

/* Of the calls that the filter's threads, times and lengths allow. The names of threads play no
 * part. */
void call_times_make(struct call_times *times, const struct marked_calls *calls,
		     const struct filter *filter);
void call_times_free(struct call_times *times);
/* The least length that so many percent of the calls do not exceed. There must be a call. */
u64 call_times_percentile(const struct call_times *times, double percent);
size_t call_times_count_below(const struct call_times *times, u64 length);
/* From which length on a call is slow, unless the user says: twice the median, and among the
 * slowest tenth. */
u64 call_times_slow_limit(const struct call_times *times);

enum { USUAL_CALLS, SLOW_CALLS };

/* What calls spend in one state under one of the user's functions. */
struct call_part {
	char *function;
	enum thread_state state;
	double per_call[2];
};

struct call_contrast {
	u64 limit;
	size_t counts[2];
	double means[2];
	VECTOR(struct call_part) parts; /* once it is finished: the greatest increases */
};

void call_contrast_begin(struct call_contrast *contrast, const struct call_times *times, u64 limit);
/* The selection has the samples of one side. */
void call_contrast_add(struct call_contrast *contrast, int side, const struct selection *selection);
void call_contrast_finish(struct call_contrast *contrast);
void call_contrast_free(struct call_contrast *contrast);
