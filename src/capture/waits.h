/*
 * Turns context switches, and the stacks that were taken at them or between them, into samples of
 * the time that threads spend off the CPU. docs/waiting.md gives the method.
 */
#pragma once

#include "capture/blocked_stacks.h"
#include "capture/pipeline.h"

struct waits;

/* `unwound` has the events of the records that come in, and `stored` those that go to `next`.
 * The pipeline that feeds it is made later. */
struct waits *waits_new(const struct capture_options *options, const struct target *target,
			const struct header *unwound, const struct header *stored,
			struct blocked_stacks *blocked, struct pipeline *const *pipeline,
			struct sink next);
void waits_free(struct waits *waits);
struct sink waits_sink(struct waits *waits);

/* Tells the user if much of the time is under the frames that stand in for a stack. */
void waits_note(const struct waits *waits);
