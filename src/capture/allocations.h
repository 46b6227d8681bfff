/*
 * Turns the reports of the preloaded library, or of the probes, into samples of what was allocated,
 * of what was live at the end of each process, and of what was live at the peak.
 * docs/allocations.md gives the method.
 */
#pragma once

#include "capture/heap_probes.h"
#include "capture/pipeline.h"

struct allocations;

/* `unwound` has the events of the records that come in, and `stored` those that go to `next`.
 * `probes` is NULL if the library reports. */
struct allocations *allocations_new(u64 interval, const struct heap_probes *probes,
				    const struct header *unwound, const struct header *stored,
				    struct sink next);
void allocations_free(struct allocations *allocations);
struct sink allocations_sink(struct allocations *allocations);
/* After the last record, while the pipeline still exists. */
FALLIBLE struct error *allocations_finish(struct allocations *allocations);
