/*
 * V8's probe follows the frame pointers, and lists the code of each frame of JavaScript. It does
 * not decide what the stack is: the unwinder does, and looks its frames up in the list. So a frame
 * too many does no harm, and one too few stays without a name.
 */
#pragma once

#include "runtimes/v8_probe_code.h"

#define V8_MOST_STEPS 3072
#define V8_LARGEST_FRAME (1024 * 1024ULL)
#define V8_LOWEST_CODE 65536
#define V8_MOST_MARKER 128
/* Code without a frame has its return address among so many words of the stack. */
#define V8_LOOSE_WORDS 32
#define V8_LOOSE_WORDS_OF_FUNCTION 2
/* The registers into which V8 pops a return address: r15, r11, r10, r9, r8, rcx and rdx. */
#define V8_RETURN_REGISTERS 0x1bc1
/* So much of the stack is searched for a frame, if C code has broken the chain. */
#define V8_MOST_SEARCHED (64 * 1024ULL)

V8_INLINE bool v8_is_native(const struct v8_setting *setting, __u64 address)
{
	return address - setting->file_start < setting->file_size &&
	       address - setting->builtins_start >= setting->builtins_size;
}

V8_INLINE bool v8_leads_up(__u64 frame_pointer, __u64 from)
{
	return frame_pointer % V8_WORD == 0 && frame_pointer - from < V8_LARGEST_FRAME;
}

/* The words that may return to the innermost frame's code, if that has called code without a frame,
 * are those at the top of the stack, and then the registers. Sets state->word to the last byte of
 * the call that the word of this number follows, or to 0. */
PROBE_FUNCTION int v8_find_call(probe_context context, struct probe *probe, __u64 number,
				__u64 stack_words)
{
	if (!probe)
		return false;

	struct v8_state *state = V8_STATE(probe);
	__u64 place = state->stack_pointer + number * V8_WORD, index = number - V8_LOOSE_WORDS;
	__u64 word = 0;

	if (number < stack_words && (place < state->frame_pointer || number < 2))
		word = v8_word(context, probe, place);
	else if (index < PROBE_REGISTERS && V8_RETURN_REGISTERS >> index & 1 &&
		 state->stack_pointer == probe->stack_pointer)
		word = probe->registers[index];
	state->word = 0;
	if (word < V8_LOWEST_CODE || word >> 56 || !(__u32)word)
		return false;

	/* With a distance, through a register, or through the table at r13. */
	__u64 before = v8_word(context, probe, word - V8_WORD);
	bool is_call = (before >> 24 & 0xff) == 0xe8 || (before >> 48 & 0xf8ff) == 0xd0ff ||
		       (before >> 8 & 0xffffff) == 0x95ff41;

	state->word = is_call ? word - 1 : 0;
	return is_call;
}

V8_INLINE void v8_read_instructions(probe_context context, struct probe *probe)
{
	struct v8_reading *reading = (struct v8_reading *)probe->reading.bytes;
	__u64 to_end = V8_PAGE - probe->program_counter % V8_PAGE;

	if (probe_read(context, reading->code, sizeof(reading->code), probe->program_counter))
		reading->code_size = sizeof(reading->code);
	else if (to_end < sizeof(reading->code) &&
		 probe_read(context, reading->code, (__u32)to_end, probe->program_counter))
		reading->code_size = to_end;
}

/* Adds what may be in the frame. */
V8_INLINE void v8_look_at_frame(probe_context context, struct probe *probe, __u64 function,
				__u64 bytecode)
{
	struct v8_state *state = V8_STATE(probe);
	bool is_innermost = state->stack_pointer == probe->stack_pointer;
	bool is_compiled = v8_add_code(context, probe, state->program_counter - !is_innermost,
				       state->frame_pointer, function);

	if (is_innermost && is_compiled)
		v8_read_instructions(context, probe);
	if (bytecode && (is_innermost || !is_compiled))
		v8_add_interpreted(context, probe, state->frame_pointer, function, bytecode);
	if (is_innermost || (function && !is_compiled && !state->first_script)) {
		__u64 words = is_compiled ? V8_LOOSE_WORDS_OF_FUNCTION : V8_LOOSE_WORDS;

		for (__u64 i = 0; i < V8_LOOSE_WORDS + PROBE_REGISTERS; i++) {
			v8_find_call(context, probe, i, words);
			v8_add_code(context, probe, state->word, 0, function);
		}
	}
	if (function && !state->first_script)
		state->first_script = state->frame_pointer;
}

/* Goes to the caller's frame, or returns false. */
V8_INLINE bool v8_step(probe_context context, struct probe *probe)
{
	struct v8_state *state = V8_STATE(probe);
	__u64 *link = state->frame + -V8_FRAME_OUTER_EXIT / V8_WORD;
	bool is_linked = v8_leads_up(state->frame_pointer, state->stack_pointer) &&
			 probe_read(context, state->frame, sizeof(state->frame),
				    state->frame_pointer + (__u64)V8_FRAME_OUTER_EXIT);
	bool is_native = v8_is_native(V8_SETTING(probe), state->program_counter);
	bool is_innermost = state->stack_pointer == probe->stack_pointer;
	__u64 marker = link[V8_FRAME_CONTEXT / V8_WORD];
	bool has_function = is_linked && v8_is_object(marker) &&
			    v8_is_object(link[V8_FRAME_FUNCTION / V8_WORD]);
	/* Built-in code ends a baseline frame, which then has only its bytecode to go by. */
	bool is_interpreted =
		has_function && (!(__u32)link[V8_FRAME_OFFSET / V8_WORD] || !state->first_script);

	if (is_native ? is_innermost && has_function : is_linked)
		v8_look_at_frame(context, probe,
				 has_function ? link[V8_FRAME_FUNCTION / V8_WORD] : 0,
				 is_interpreted ? link[V8_FRAME_BYTECODE / V8_WORD] : 0);
	if (!is_linked)
		return false;
	state->stack_pointer = state->frame_pointer + 2 * V8_WORD;
	state->frame_pointer = link[0];
	state->program_counter = link[1];
	if (!v8_is_native(V8_SETTING(probe), link[1]))
		return true;
	if (!state->search_end)
		state->searched = state->stack_pointer;
	/* The frame in which C++ entered V8 tells where V8 was left before. */
	if (!is_native &&
	    (marker == 2 * V8_ENTRY_FRAME || marker == 2 * V8_CONSTRUCT_ENTRY_FRAME)) {
		state->has_met_entry = true;
		if (v8_leads_up(link[V8_FRAME_OUTER_EXIT / V8_WORD], state->stack_pointer))
			state->frame_pointer = link[V8_FRAME_OUTER_EXIT / V8_WORD];
	}
	return true;
}

/* If the fact holds what may be a link at this address, has the walk go on from there. */
PROBE_FUNCTION int v8_try_link(struct probe *probe, __u64 address)
{
	if (!probe)
		return false;

	struct v8_state *state = V8_STATE(probe);
	__u64 link[2], end = address + sizeof(link);

	__builtin_memcpy(link,
			 __builtin_assume_aligned(
				 probe->fact.bytes + (address & (V8_PAGE - sizeof(link))), V8_WORD),
			 sizeof(link));
	if (link[0] - end >= V8_LARGEST_FRAME || end <= state->searched)
		return false;
	state->searched = state->stack_pointer = end;
	state->frame_pointer = link[0];
	state->program_counter = link[1];
	return true;
}

/* Looks through the rest of one page for a link that may lead from C code to a frame of V8. Such a
 * link is aligned to two words. False if the page cannot be read. */
PROBE_FUNCTION int v8_search_stack(probe_context context, struct probe *probe)
{
	if (!probe)
		return false;

	struct v8_state *state = V8_STATE(probe);
	__u64 page = state->searched & -V8_PAGE;

	if (!probe_read(context, probe->fact.bytes, V8_PAGE, page))
		return false;
	for (__u64 at = 0; at < V8_PAGE; at += 2ULL * V8_WORD)
		if (v8_try_link(probe, page + at))
			return true;
	state->searched = page + V8_PAGE;
	return true;
}

V8_INLINE bool v8_may_be_left(probe_context context, struct probe *probe)
{
	const struct v8_state *state = V8_STATE(probe);
	__u64 marker;

	if (!state->frame_pointer || state->program_counter < V8_LOWEST_CODE ||
	    v8_is_native(V8_SETTING(probe), state->program_counter))
		return false;
	marker = v8_word(context, probe, state->frame_pointer + (__u64)V8_FRAME_CONTEXT);
	return v8_is_object(marker) || (marker % 2 == 0 && marker - 1 < V8_MOST_MARKER);
}

/* One step of a walk, or of the search for another. Links that are left over from earlier calls may
 * lead past the innermost frames, so the search goes on up to the lowest frame that a walk to the
 * end has found. */
PROBE_FUNCTION int v8_go_on(probe_context context, struct probe *probe)
{
	if (!probe || probe->reading.size >= PROBE_MESSAGE_SIZE)
		return false;

	struct v8_state *state = V8_STATE(probe);
	if (state->frame_pointer && v8_step(context, probe))
		return true;
	if (!state->search_end)
		state->search_end = state->has_met_entry ? 0 : state->searched + V8_MOST_SEARCHED;
	else if (state->has_met_entry && state->first_script - 1 < state->search_end)
		state->search_end = state->first_script;
	state->frame_pointer = state->first_script = state->has_met_entry = 0;
	if (state->searched >= state->search_end || !v8_search_stack(context, probe))
		return false;
	if (state->searched > state->search_end || !v8_may_be_left(context, probe))
		state->frame_pointer = 0;
	return true;
}

V8_INLINE void v8_probe(probe_context context, struct probe *probe)
{
	struct v8_state *state = V8_STATE(probe);

	((struct v8_reading *)probe->reading.bytes)->code_size = 0;
	probe->reading.size = sizeof(struct v8_reading);
	state->program_counter = probe->program_counter;
	state->frame_pointer = probe->frame_pointer;
	state->searched = state->stack_pointer = probe->stack_pointer;
	state->script_holder = state->first_script = state->has_met_entry = state->search_end = 0;
	for (int i = 0; i < V8_MOST_STEPS && v8_go_on(context, probe); i++)
		;
}
