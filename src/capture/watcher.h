/*
 * Takes the stacks of blocked threads for which the kernel gave none. procfs has such a thread's
 * stack pointer and program counter, BPF has the other registers, and its memory has the rest. It
 * works on the thread that drains the rings, and what it finds joins their records as samples of an
 * event of its own.
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "perfdata/sample.h"

/* What one of its samples says. It is stored as the sample's address. */
enum sighting {
	SIGHTING_STACK, /* read between the time in `period` and that of the sample */
	SIGHTING_DENIED, /* the thread is blocked, and we may not read it */
	SIGHTING_START, /* these three are about no thread: they tell the time */
	SIGHTING_TICK,
	SIGHTING_END,
};

struct watcher;

/* Adds its event to a header: as the watcher writes it, or as it is once unwound. */
void watcher_describe(struct header *header, bool unwound, bool has_bpf);

/* In `live`, the last event is the watcher's, and the one before it samples context switches.
 * `bpf` may be NULL. */
struct watcher *watcher_new(const struct host *host, const struct header *live,
			    const struct bpf_stacks *bpf);
void watcher_free(struct watcher *watcher);

/* The thread's stack went on beyond what was read. Any thread may say so. */
void watcher_want_more(struct watcher *watcher, s32 tid);

/* Each appends to `records`. The threads of an attached target may be blocked already. */
void watcher_start(struct watcher *watcher, const struct target *target, struct output *records);
/* `records` has all that the rings have just given. */
void watcher_look(struct watcher *watcher, struct output *records);
void watcher_end(struct watcher *watcher, struct output *records);
