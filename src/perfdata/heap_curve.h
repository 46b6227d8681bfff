/* The size of the heap over time, in a bounded number of slices. */
#pragma once

#include "perfdata/header.h"
#include "perfdata/record.h"

/* A zero-filled one is empty. */
struct heap_curve {
	u64 start, step;
	u64_vector bytes; /* the most in each slice */
};

/* The size has been `before` since the last call, and is `after` from this time on. */
void heap_curve_add(struct heap_curve *curve, u64 time, u64 before, u64 after);
void record_add_heap_curve(struct output *records, const struct event *event,
			   const struct heap_curve *curve);
/* Replaces the curve with that of an UPDATE_HEAP record. */
void heap_curve_read(struct heap_curve *curve, const struct record *record);
