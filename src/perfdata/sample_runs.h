/*
 * Stretches of a file that hold nothing but samples of one event. Several threads find them, so
 * that a first pass, which goes from record to record, can step over them.
 *
 * Each thread has to guess where a record starts. A wrong guess does no harm: the pass uses a run
 * only if it comes to the very byte at which that starts.
 */
#pragma once

#include "base/progress.h"
#include "perfdata/header.h"
#include "perfdata/input.h"

/* No run is longer. It stays in the cache between being read and being parsed. */
#define LARGEST_BLOCK (256 * KIB)

struct sample_run {
	u64 offset;
	u32 size, samples;
	const struct event *event;
};

typedef VECTOR(struct sample_run) sample_run_vector;

/* In the order of the file. It finds none where that would not pay. */
void sample_runs_find(sample_run_vector *runs, struct input *input, const struct header *header,
		      struct progress *progress);

/* The first that starts at the offset or later, or NULL. */
static inline const struct sample_run *sample_run_from(const sample_run_vector *runs, u64 offset)
{
	size_t before = vector_partition_point(runs, run, run->offset < offset);

	return before < runs->count ? vector_at(runs, before) : NULL;
}
