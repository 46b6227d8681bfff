/*
 * The time that threads wait is measured, not sampled, so its noise is not that of a count. It
 * comes from how much the waits differ. docs/comparing.md gives the method.
 */
#pragma once

#include "profile/profile.h"

/* Some waits. Their lengths are in nanoseconds. */
struct waits_sum {
	u64 period, samples;
	double count, squares; /* of whole waits, and of their lengths */
};

struct wait_cost {
	u64 period, samples;
	double variance; /* of the period, from run to run */
};

bool header_has_waits(const struct header *header);
/* By tally, and zero for one that is no wait. On the heap. It is best with NEED_MOMENTS. */
struct waits_sum *profile_sum_waits(const struct profile *profile);

/* By state, for one row. */
struct row_waits {
	struct waits_sum blocked, preempted;
};

void row_waits_add(struct row_waits *row, const struct tally *tally, const struct waits_sum *sum);
struct wait_cost row_waits_cost(const struct row_waits *row);
