/* How long a recording lasted, and for how much of that its samples say that a CPU was busy. */
#pragma once

#include "profile/selection.h"

/* In nanoseconds. Each is 0 where the recording does not tell. */
struct busy_time {
	u64 elapsed, on_cpu;
};

/* So many of the samples were of CPUs that had nothing to do. */
struct busy_time busy_time_of(const struct selection *selection, u64 idle_samples);
/* The time that one sample of a timer stands for. */
double timer_period_of(const struct event *event);

/* For at least this percentage of the time, no thread was on a CPU. */
static inline double busy_time_off_cpu(struct busy_time time)
{
	return time.on_cpu && time.on_cpu < time.elapsed ?
		       100 - 100 * (double)time.on_cpu / (double)time.elapsed :
		       0;
}
