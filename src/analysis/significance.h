/* Which changes between two sets of runs are beyond their noise. docs/comparing.md gives the
 * method. */
#pragma once

#include "analysis/comparison.h"

/* The chance that any function at all gets a verdict by luck. */
#define FALSE_ALARM_RATE 0.05
/* A function with fewer samples than this in all the runs together is not tested. */
#define LEAST_TESTED_SAMPLES 20

enum verdict { VERDICT_UNTESTED, VERDICT_UNSURE, VERDICT_MORE, VERDICT_LESS };

struct change {
	const struct compared_row *row; /* NULL for the total */
	double base, now; /* the mean period of a run */
	double base_samples, now_samples;
	double low, high; /* bounds of now / base; `high` may be infinite */
	double share; /* the larger of its two percentages */
	enum verdict verdict;
};

struct judgement {
	u32 base_runs, new_runs;
	size_t tested;
	struct change total, passed; /* all samples, and those that pass the filters */
	bool is_filtered; /* the two differ */
	VECTOR(struct change) changes; /* those with a verdict first, and the largest first */
};

/* The first so many of the comparison's files are the baseline's runs. */
void judgement_make(struct judgement *judgement, const struct comparison *comparison,
		    u32 base_runs);
void judgement_free(struct judgement *judgement);

static inline bool judgement_covers_runs(const struct judgement *judgement)
{
	return judgement->base_runs + judgement->new_runs > 2;
}
