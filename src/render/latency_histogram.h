/* The table of `ftrace latency`, from the lines of the kernel's graph tracer. */
#pragma once

#include "base/output.h"

#define LATENCY_BUCKETS 22

struct latency_histogram {
	bool in_nanoseconds;
	u64 counts[LATENCY_BUCKETS]; /* below 1, below 2, below 4, and so on */
};

/* A line without a duration is passed over. */
void latency_histogram_add(struct latency_histogram *histogram, const char *line);
void latency_histogram_print(struct output *out, const struct latency_histogram *histogram);
