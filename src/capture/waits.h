/*
 * Turns context switches, and the stacks that were taken at them or between them, into samples of
 * the time that threads spend off the CPU. docs/waiting.md gives the method.
 */
#pragma once

#include "capture/pipeline.h"
#include "capture/watcher.h"

struct waits;

/* `unwound` has the events of the records that come in, and `stored` those that go to `next`. */
struct waits *waits_new(const struct capture_options *options, const struct target *target,
			const struct header *unwound, const struct header *stored,
			struct watcher *watcher, struct pipeline_sink next);
void waits_free(struct waits *waits);
struct pipeline_sink waits_sink(struct waits *waits);

/* Appends the records that name the frames which stand in for a stack. */
void waits_name_frames(const struct header *stored, struct output *records);
/* Tells the user if much of the time is under those frames. */
void waits_note(const struct waits *waits);
