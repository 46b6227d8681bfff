/*
 * Generated code has no tables, and its frames are found by the frame pointer. That skips a caller
 * wherever the code has not linked its frame yet, has unlinked it already, or never links it. This
 * tells those cases apart: by the instructions ahead where they are known, and else by the stack.
 */
#pragma once

#include "rules/rule_draft.h"
#include "unwind/unwinder.h"

/* Gives the rule that follows the frame pointer if that is right, another in `room` if that is, or
 * one of RULE_NONE. */
const struct unwind_rule *generated_frame_rule(struct unwinder *unwinder, const struct space *space,
					       const struct frame_state *state,
					       const struct stack_memory *memory,
					       const struct unwind_rule *linked,
					       struct draft *room);
void generated_frames_close(struct unwinder *unwinder);
