/*
 * The outer frames of a thread's last whole stack. Most are still there at its next sample, and
 * checking them is several times as fast as finding them again.
 *
 * They were all reached by plain steps from the stack pointer or the frame pointer. Such a step
 * depends only on the address space, on those two registers and the program counter, and on the two
 * words that it loads for them. So where all of that is the same, the callers are too.
 */
#pragma once

#include "replay/space.h"
#include "unwind/stack_memory.h"

struct reached_frame {
	u64 stack_pointer, return_address;
	u64 frame_pointer; /* 0 if it is not known */
	u64 address; /* for the chain */
	/* How far below the stack pointer its callee had stored those two; or 0. */
	u16 return_depth, link_depth;
};

/* It is empty when zero-filled. */
struct last_callers {
	const struct space *space;
	VECTOR(struct reached_frame) kept; /* the outermost is first */
	size_t unpassed; /* so many of them may still be met in this sample */
	VECTOR(struct reached_frame) run; /* this sample's since the last step of another kind */
	bool migrates; /* see struct unwound */
};

void last_callers_free(struct last_callers *last);
void last_callers_begin(struct last_callers *last, const struct space *space);

/* The step to the next frame is of another kind. */
static inline void last_callers_break_run(struct last_callers *last)
{
	last->run.count = 0;
}

/* Adds a frame to the run. If it has the same callers as before, appends their addresses and gives
 * the outermost frame; else NULL. `addresses` has room for `most`. */
const struct reached_frame *last_callers_meet(struct last_callers *last,
					      const struct reached_frame *frame,
					      const struct stack_region *region,
					      u64_vector *addresses, size_t most);
/* The run has ended in a frame that is outermost whatever the registers hold. */
void last_callers_keep_run(struct last_callers *last, bool migrates);
