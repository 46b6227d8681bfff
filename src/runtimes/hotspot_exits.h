/*
 * How to leave a frame of HotSpot's code, from any instruction. The VM knows that only at calls and
 * safepoints. So this follows the instructions ahead, with symbols for values, to a place where
 * the frame is known: a return, a safepoint, or the interpreter's use of its frame. All paths lead
 * to the same answer, so the first that arrives gives it.
 */
#pragma once

#include "runtimes/hotspot_blobs.h"

/* In terms of the registers at the first instruction: start with one, load the word at each
 * of the `places` from that in turn, and add `offset`. */
struct jvm_value {
	u8 reg; /* NO_REGISTER if it is unknown */
	u8 loads;
	s32 places[2], offset;
};

enum jvm_exit_kind {
	EXIT_UNKNOWN,
	EXIT_PLAIN,
	EXIT_INTERPRETED, /* rbp leads to an interpreted frame, which may be half built */
	EXIT_ENTERING, /* the interpreter is about to build a frame for the method in rbx */
};

/* The caller's registers. */
struct jvm_exit {
	enum jvm_exit_kind kind;
	struct jvm_value program_counter, stack_pointer, frame_pointer;
	bool keeps_r13; /* as the stubs that the interpreter calls do */
};

struct jvm_exit jvm_exit_from(const struct jvm *jvm, const struct jvm_blob *blob, u64 address);
/* For a frame that is complete. */
struct jvm_exit jvm_exit_by_size(const struct jvm_blob *blob);
