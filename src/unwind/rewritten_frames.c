#include "unwind/rewritten_frames.h"

#include "base/text.h"

#define CATCHER_REACH (64 * KIB)

static bool is_signal_frame(const struct frame_state *state, const struct stack_memory *memory)
{
	const struct arch *arch = state->arch;
	u64 word;

	return stack_memory_read(memory,
				 state->values[arch->stack_pointer] +
					 (u64)arch->signal_segment_word * arch->word_size,
				 arch->word_size, &word) &&
	       (u16)word == arch->signal_segment;
}

static bool is_part_of_runtime(const struct mapping *mapping, u64 address)
{
	LOCK(&mapping->binary->mutex);
	const struct symbol *function =
		binary_symbol_at(mapping->binary, mapping_offset(mapping, address));

	return function && (text_starts(function->raw_name, "__cxa_") ||
			    text_starts(function->raw_name, "_Unwind_"));
}

/* A thrower takes on the catcher's return address. That is also still in its own place, until the
 * thrower's last few instructions. */
static bool may_return_to_catcher(const struct frame_state *state,
				  const struct stack_memory *memory, const struct return_slot *slot,
				  const struct mapping *caller)
{
	const struct arch *arch = state->arch;
	u64 word;

	if (!slot->place || is_part_of_runtime(caller, (slot->value & arch->address_mask) - 1))
		return false;
	for (u64 place = slot->frame_end; place - slot->frame_end < CATCHER_REACH &&
					  stack_memory_read(memory, place, arch->word_size, &word);
	     place += arch->word_size)
		if (!((word ^ slot->value) & arch->address_mask))
			return true;
	return state->interrupted;
}

bool frame_is_rewritten(const struct unwind_rule *rule, const struct frame_state *state,
			const struct stack_memory *memory, const struct return_slot *slot,
			const struct mapping *caller)
{
	return rule->leaves_signal ?
		       !is_signal_frame(state, memory) :
		       rule->throws && may_return_to_catcher(state, memory, slot, caller);
}
