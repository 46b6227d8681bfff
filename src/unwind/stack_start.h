/* The outermost frames that a rule alone does not tell, because the registers decide. */
#pragma once

#include "unwind/unwinder.h"

/* A function that stays on its stack moves the stack pointer less than this to align it. */
#define ALIGNMENT_REACH 64

static inline bool frame_has_zero(const struct frame_state *state, u8 number)
{
	return state->known & BIT(number) && !state->values[number];
}

/* Whether the frame is that of a new thread, or of a function that has left its caller's stack. */
static inline bool frame_starts_stack(const struct unwind_rule *rule,
				      const struct frame_state *state)
{
	if (rule->clones)
		return frame_has_zero(state, 0);
	return rule->switches && state->known & BIT(rule->cfa.base) &&
	       state->values[rule->cfa.base] - state->values[state->arch->stack_pointer] >
		       ALIGNMENT_REACH;
}

/* On arm64, musl's _start has no frame: it clears the frame pointer and link register, and jumps.
 */
static inline bool frame_is_null(const struct frame_state *caller)
{
	return caller->arch->link_register && !caller->interrupted &&
	       frame_has_zero(caller, caller->arch->program_counter) &&
	       frame_has_zero(caller, caller->arch->frame_pointer);
}
