/*
 * Takes the stacks of blocked threads for which the kernel gave none. procfs has such a thread's
 * stack pointer and program counter, BPF has the other registers, and its memory has the rest. It
 * works on the thread that drains the rings, and what it finds joins their records as samples of an
 * event of its own.
 */
#pragma once

#include "capture/probe_settings.h"
#include "capture/shared_fd.h"
#include "perfdata/sample.h"

/* What one of its samples says. It is stored as the sample's address. */
enum sighting {
	SIGHTING_STACK, /* read between the time in `period` and that of the sample */
	SIGHTING_DENIED, /* the thread is blocked, and we may not read it */
	SIGHTING_STOP, /* we have stopped it for the sample that follows */
	SIGHTING_START, /* these three are about no thread: they tell the time */
	SIGHTING_TICK,
	SIGHTING_END,
};

/* Above the kind, a sighting of a stack has the futex that the thread waits on, or 0. */
#define SIGHTING_BITS 8

static inline enum sighting sighting_kind(const struct sample *sample)
{
	return (enum sighting)(sample->address % BIT(SIGHTING_BITS));
}

struct blocked_stacks;

/* Adds its event to a header: as it is written here, or as it is once unwound. */
void blocked_stacks_describe(struct header *header, bool unwound, bool has_bpf);

/* In `live`, the last event is this module's, and the one before it samples context switches.
 * The last two may be NULL. */
struct blocked_stacks *blocked_stacks_new(const struct host *host, const struct header *live,
					  const struct bpf_stacks *bpf,
					  struct probe_settings *probes);
void blocked_stacks_free(struct blocked_stacks *blocked);

/* The thread's stack lacked the frames of its language, or went on beyond what was read. Any thread
 * may say so. */
void blocked_stacks_read_again(struct blocked_stacks *blocked, s32 tid, bool wants_more);

/* Any thread may append this sighting. */
void blocked_stacks_tell_stop(s32 pid, s32 tid, u64 time, struct output *records);

/* Each appends to `records`. The threads of an attached target may be blocked already. */
void blocked_stacks_start(struct blocked_stacks *blocked, const struct target *target,
			  struct output *records);
/* `records` has all that the rings have just given. */
void blocked_stacks_look(struct blocked_stacks *blocked, struct output *records,
			 struct fd_budget *budget);
/* For records that are passed on ahead of their round. */
void blocked_stacks_see(struct blocked_stacks *blocked, const struct output *records);
void blocked_stacks_end(struct blocked_stacks *blocked, struct output *records);
