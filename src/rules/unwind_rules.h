/*
 * How to get from a frame to its caller, for each address of a binary. Rules come from .eh_frame,
 * then .debug_frame, and else from the instructions (derived_rules.h). Unlike the rest of
 * a binary, these functions lock it, so several threads may ask. A rule lasts as long as its
 * binary.
 */
#pragma once

#include "binary/binary.h"
#include "disasm/arch.h"

#include <elfutils/libdw.h>

/* A DWARF expression if it has operations; else a constant to add to a register, or to the CFA. */
struct unwind_formula {
	const Dwarf_Op *operations;
	s64 offset;
	u32 operation_count;
	u8 base;
	u8 target; /* the register that it restores */
	bool is_value; /* it gives the value itself, not the place where it was saved */
};

#define BASE_CFA 0xff

enum rule_kind {
	RULE_NONE,
	RULE_STEP,
	RULE_OUTERMOST,
};

struct unwind_rule {
	enum rule_kind kind;
	bool signal; /* the next frame was interrupted, so its address is not a return address */
	bool clones; /* with 0 in the first register this is a new thread, which has no callers */
	bool migrates; /* this is the outermost frame of a stack that may go from thread to thread
			*/
	bool uncalled; /* it is returned to at its first byte, with no call before that */
	bool switches; /* it is outermost if the CFA's base register points into another stack */
	bool derived; /* from instructions, so its return address must follow a call */
	bool generated; /* it follows the frame pointer on trust: see generated_frames.h */
	bool loads_cfa; /* `cfa` gives the place of a word, to which `cfa_addend` is added */
	bool throws; /* it may overwrite its own return address with that of a catching frame */
	bool pops; /* the next instruction is a pop, so nothing is kept below the stack pointer */
	bool leaves_signal; /* the kernel may have put back some of the interrupted registers */
	u8 return_register;
	u8 count;
	/* Most rules only add to a register, and load whole words from below the result. Then these
	 * say how far below the lowest, the return address and any frame pointer lie; else they are
	 * 0. */
	u16 plain_depth, return_depth, link_depth;
	s32 cfa_addend;
	u64 plain_saved; /* a bit for each register that such a rule loads */
	u64 lost; /* a bit for each register that the caller's value of is not known */
	u64 in_red_zone; /* and for each that was stored below the stack pointer, not popped from
			    there */
	struct unwind_formula cfa; /* the caller's stack pointer */
	const struct unwind_formula *saved; /* other registers keep their values */
};

const struct unwind_rule *binary_unwind_rule(struct binary *binary, const struct arch *arch,
					     u64 address, bool is_return_address);
/* The rule in the table that a jitdump has for its code, or one of RULE_NONE. */
const struct unwind_rule *binary_logged_rule(struct binary *dump, const struct arch *arch,
					     u64 address);
/* The usual rule for a thread of which only the stack pointer is known, or one of RULE_NONE. */
const struct unwind_rule *binary_unwind_rule_from_stack_pointer(struct binary *binary,
								const struct arch *arch,
								u64 address,
								bool is_return_address);
/* Whether the byte at an address is the last of a call. */
bool binary_call_ends_at(struct binary *binary, const struct arch *arch, u64 address);
/* Whether nothing tells how to unwind from an address, whatever the stack holds. */
bool binary_lacks_rule(struct binary *binary, u64 address);
