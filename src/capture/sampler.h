/* The open events of a recording, and the rings that they write to. */
#pragma once

#include "capture/options.h"
#include "kernel/aux_ring.h"
#include "kernel/counter.h"
#include "kernel/ring.h"
#include "perfdata/header.h"

/* One ring for each CPU of a target, or for each thread, shared by some counters. */
struct ring_set {
	const struct target *target;
	VECTOR(struct counter) counters;
	struct ring *rings;
	struct aux_ring *traces;
	size_t mapped_count; /* of both; the target may have grown since */
	/* For each ring, which of the counters' descriptors to wait on; it moves on as threads end.
	 */
	size_t *watched;
};

struct sampler {
	const struct capture_options *options;
	struct selector tracker;
	struct target tracked; /* the target on all CPUs, since a process may start on any */
	struct ring_set samples, tasks;
	struct ring_set wakes; /* only rings, so that a flood of wake-ups loses nothing else */
	/* The only event again at a low rate, for the times when its own ring is full: see
	 * relief.h. It has no counter unless sampler_add_spare() has succeeded. */
	struct ring_set spare;
	struct selector spare_selector;
	size_t ring_size;
	const struct counter *tracing; /* the one of a hardware trace, or NULL */
};

/* Falls back to what this machine and this user can do, and says so. Close it even after an error.
 */
FALLIBLE struct error *sampler_open(struct sampler *sampler, const struct capture_options *options,
				    const struct target *target, bool has_bpf);
/* It starts disabled, and takes only locked memory that is left over. */
void sampler_add_spare(struct sampler *sampler);
void sampler_close(struct sampler *sampler);

enum event_form {
	EVENTS_LIVE, /* as the kernel has them */
	EVENTS_UNWOUND,
	EVENTS_STORED, /* the same, unless context switches have become time */
};

void sampler_describe(const struct sampler *sampler, struct header *header, enum event_form form);
/* How many samples the set's event of that number has lost so far. */
u64 ring_set_count_lost(const struct ring_set *set, size_t index);
/* Appends a record for each event that lost samples, and returns how many other records were lost.
 * So many of the first event's were made up for. */
u64 sampler_add_losses(const struct sampler *sampler, const struct header *header, u64 made_up_for,
		       struct output *records);

static inline size_t ring_set_size(const struct ring_set *set)
{
	return set->target->by_thread ? set->target->threads.count : set->target->cpus.count;
}

void ring_set_enable(const struct ring_set *set, bool enable);
void ring_set_drain(const struct ring_set *set, struct output *records);
/* The descriptor that signals data in a ring, or -1 once all its threads have ended. */
int ring_set_watched_fd(const struct ring_set *set, size_t ring);
