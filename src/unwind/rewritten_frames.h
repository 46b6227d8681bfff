/*
 * Frames that are being rewritten at the sample's instant, so that their rules no longer hold: by
 * the kernel as it returns from a signal, and by the runtime as it delivers an exception.
 */
#pragma once

#include "unwind/unwinder.h"

/* `slot` is what the rule has led to from `state`, and `caller` the mapping that it points into. */
bool frame_is_rewritten(const struct unwind_rule *rule, const struct frame_state *state,
			const struct stack_memory *memory, const struct return_slot *slot,
			const struct mapping *caller);
