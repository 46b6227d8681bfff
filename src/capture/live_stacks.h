/*
 * Completes stacks that go on beyond the kernel's copy, by reading the live thread's memory.
 *
 * A snapshot is taken at another moment than the sample, so it is believed only on evidence. One
 * snapshot must be a witness: it has every return address of the copy in the same place, and the
 * same bytes in the copy's outer part. And the snapshots around the sample must agree on the
 * callers, or show one clean change that lies to one side of it. Otherwise the stack stays cut.
 */
#pragma once

#include "unwind/unwinder.h"

/* Snapshots further from a sample than this say nothing about it. */
#define EVIDENCE_WINDOW (100 * NS_PER_MS)

struct live_stacks;

/* `clock` is that of the samples. */
struct live_stacks *live_stacks_new(clockid_t clock);
void live_stacks_free(struct live_stacks *live);

/* For every sample, just unwound. If it ran out of stack, takes a snapshot unless one is fresh. */
void live_stacks_observe(struct live_stacks *live, struct unwinder *unwinder,
			 const struct sample *sample, const struct space *space);
/* For such a sample, unwound again once the window has passed: adds the callers to unwinder->stack,
 * if they are beyond doubt. */
void live_stacks_join(struct live_stacks *live, struct unwinder *unwinder,
		      const struct sample *sample, const struct space *space);
/* Drops the snapshots that no sample from this time on can use. */
void live_stacks_forget(struct live_stacks *live, u64 time);

/* Whether the kernel has refused to let us read a process. */
bool live_stacks_were_denied(const struct live_stacks *live);
