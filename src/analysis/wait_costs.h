/*
 * The time that threads wait is measured, not sampled, so its noise is not that of a count. It
 * comes from how much the waits differ. docs/comparing.md gives the method.
 */
#pragma once

#include "profile/profile.h"

struct wait_cost {
	u64 period, samples;
	double variance; /* of the period from run to run, as far as one run can tell */
};

static inline void wait_cost_add(struct wait_cost *sum, struct wait_cost part)
{
	sum->period += part.period;
	sum->samples += part.samples;
	sum->variance += part.variance;
}

bool header_has_waits(const struct header *header);

/* What a profile must be loaded with. NEED_MOMENTS makes the result better. */
#define NEEDS_FOR_WAITS (NEED_THREADS | NEED_STACKS)

/* By tally, and zero for one that is no wait. On the heap. */
struct wait_cost *profile_wait_costs(const struct profile *profile);
/* However alike the waits are, their sum varies by so much. */
double least_wait_variance(double period);
