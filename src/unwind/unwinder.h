/*
 * Registers and stack bytes in, addresses out. A stack is whole only if it ends in a frame that is
 * known to be the outermost. An unwinder caches rules, and belongs to one thread.
 */
#pragma once

#include "perfdata/sample.h"
#include "replay/space.h"
#include "rules/unwind_rules.h"
#include "unwind/last_callers.h"

/* A record must hold the chain, with room left for the kernel's part. */
#define MAX_STACK_DEPTH 7800

/* A frame's registers. */
struct frame_state {
	const struct arch *arch;
	u64 values[MAX_REGISTERS];
	u64 known; /* a bit for each */
	bool interrupted; /* the program counter is exact, not a return address */
};

enum unwind_end {
	UNWOUND_WHOLE,
	UNWOUND_OUT_OF_STACK, /* more memory would let it go on from `state` */
	UNWOUND_NO_RULE, /* nothing tells how to leave the last frame's code */
	UNWOUND_UNKNOWN_REGISTER, /* the rule needs a register that was not sampled or saved */
	UNWOUND_IMPLAUSIBLE, /* the rule leads to something that cannot be a caller */
	UNWOUND_REWRITTEN, /* see rewritten_frames.h */
	UNWOUND_TOO_DEEP, /* there are more frames than a record holds */
	UNWOUND_BY_RUNTIME, /* its guide is lost, or the frames of its language are cut */
};

/* Where a call has left its return address, and what that is. */
struct return_slot {
	u64 place, value;
	u64 frame_end; /* the callers' frames lie from here on */
};

/* Where a frame lies. The frame pointer is 0 if it is not known. */
struct frame_place {
	u64 stack_pointer, frame_pointer;
	bool interrupted;
};

struct unwound {
	/* A caller's is its return address less one, which lies in the call, as perf gives it. */
	u64_vector addresses;
	VECTOR(struct return_slot) slots; /* if the unwinder notes them */
	/* Only with a guide: a place for each address, the sample's registers, and what was read.
	 */
	VECTOR(struct frame_place) places;
	struct frame_state first;
	VECTOR(struct stack_region) regions;
	struct stack_region copy; /* the sample's own */
	enum unwind_end end;
	bool is_woven; /* the addresses have markers among them: see runtimes/weave.h */
	bool migrates; /* it is whole, and is a fiber's or a goroutine's, not the thread's own */
	bool resumed; /* it is a coroutine's, whose tables lead on to whoever resumed it last */
	bool has_generated; /* some of its code is a JIT compiler's */
	struct return_slot wanted; /* that it ran out of stack at; its place may be 0 */
	struct frame_state state; /* of the last frame */
};

static inline struct stack_memory unwound_memory(const struct unwound *stack)
{
	return (struct stack_memory){ stack->regions.items, stack->regions.count };
}

enum guidance {
	GUIDANCE_NONE, /* it is not this runtime's frame */
	GUIDANCE_CALLER,
	GUIDANCE_OUT_OF_STACK, /* `slot.place` could not be read */
	GUIDANCE_LOST, /* it is this runtime's, but its caller is not certain */
};

struct guided_step {
	const struct frame_state *state;
	const struct mapping *mapping; /* of its code */
	const struct stack_memory *memory;
	/* The answer. The caller starts with no register known, and needs at least its program
	 * counter and stack pointer. */
	struct frame_state caller;
	struct return_slot slot; /* or zeros, if the return address is not on the stack */
};

/* A runtime's own knowledge of its frames. A sample may be unwound more than once. */
struct frame_guide {
	enum guidance (*step)(void *context, struct guided_step *step);
	void *context;
};

/* While recording: gives the mapping of the jitdump that has a table for an address, or NULL. */
struct dump_finder {
	const struct mapping *(*find)(void *context, u64 address);
	void *context;
};

struct unwinder {
	struct frame_guide guide; /* for the next sample; or zeros */
	const char *arch_name;
	struct dump_finder dumps; /* or zeros, where the spaces have the jitdumps' code */
	bool times_dumps; /* then: they have it as it was at the sample's time */
	struct pair_map rules, rules_from_stack_pointer, logged_rules;
	struct pair_map python_loops; /* see python_trampolines.h */
	struct pair_map calls; /* whether an address may be returned to */
	struct stack_region code; /* at the next sample's address, if its caller knows that */
	bool trusts_links; /* the next sample's runtime is known to link every frame that calls */
	bool notes_slots;
	struct last_callers *last; /* of the next sample's thread; NULL with a guide or slots */
	void *decoder; /* of generated code */
	bool has_tried_decoder;
	struct unwound stack;
	u64_vector chain;
};

/* The unwinder for a recording. It needs no other set-up. */
struct unwinder unwinder_for(const struct header *header);
void unwinder_free(struct unwinder *unwinder);
/* After catalog_sweep(): drops what it knows of binaries that were not kept whole. */
void unwinder_forget(struct unwinder *unwinder, const struct pair_map *kept);
void unwound_free(struct unwound *stack);

/* Unwinds the user part of a sample into unwinder->stack. Without `memory`, it reads the sample's
 * own copy of the stack. */
void unwind_sample(struct unwinder *unwinder, const struct sample *sample,
		   const struct space *space, const struct stack_memory *memory);
/* Adds the callers of stack->state. */
void unwind_further(struct unwinder *unwinder, const struct space *space,
		    const struct stack_memory *memory, struct unwound *stack);
/* Points the sample at a chain of its kernel part and unwinder->stack, which lasts until the next
 * call. */
void unwinder_give_chain(struct unwinder *unwinder, struct sample *sample);

/* Both steps, for a sample with a stack copy whose chain has no user part. For one with the
 * CPU's own stack of calls, the chain is made from that. One of arm64's frame pointers gets
 * the caller of a leaf. */
void unwind_if_needed(struct unwinder *unwinder, struct sample *sample, const struct space *space);
