/* The sum, the extremes and the spread of a series of durations. */
#pragma once

#include "base/types.h"

#include <math.h>

struct spread {
	u64 count, sum, least, most;
	double squares;
};

static inline void spread_add(struct spread *spread, u64 value)
{
	spread->least = spread->count++ ? MIN(spread->least, value) : value;
	spread->most = MAX(spread->most, value);
	spread->sum += value;
	spread->squares += (double)value * (double)value;
}

static inline double spread_mean(const struct spread *spread)
{
	return spread->count ? (double)spread->sum / (double)spread->count : 0;
}

/* The standard error of the mean, in percent of it. perf calls this "stddev". */
static inline double spread_error(const struct spread *spread)
{
	double count = (double)spread->count, mean = spread_mean(spread);

	if (spread->count < 2 || !spread->sum)
		return 0;
	return 100 * sqrt(fmax(spread->squares - count * mean * mean, 0) / (count - 1) / count) /
	       mean;
}
