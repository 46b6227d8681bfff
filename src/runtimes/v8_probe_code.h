/* The part of V8's probe that finds and tells code, and adds it to the reading. */
#pragma once

#include "runtimes/v8_probe_objects.h"

#define V8_PAGE 4096ULL
/* No function's instructions are looked for further back than so many pages. */
#define V8_MOST_CODE_PAGES 256
#define V8_NO_CODE 1
/* Among the probe's registers: rdi, in which a function is passed as it is called. */
#define V8_FUNCTION_REGISTER 14

_Static_assert(sizeof(struct v8_reading) % sizeof(struct v8_frame) == 0, "frames are aligned");

V8_INLINE bool v8_add_frame(struct probe *probe, __u64 frame_pointer)
{
	struct v8_frame frame = { frame_pointer, V8_STATE(probe)->code_key };
	__u64 size = probe->reading.size;

	if (size >= PROBE_MESSAGE_SIZE)
		return false;
	__builtin_memcpy(
		__builtin_assume_aligned(probe->reading.bytes +
						 (size & (PROBE_MESSAGE_SIZE - sizeof(frame))),
					 V8_WORD),
		&frame, sizeof(frame));
	probe->reading.size = size + sizeof(frame);
	return true;
}

/* Tells a part of the code. One that is too long counts as empty. */
PROBE_FUNCTION int v8_tell_bytes(probe_context context, struct probe *probe, __u64 part,
				 __u64 address, __u64 size)
{
	if (!probe || part >= V8_PARTS)
		return false;

	struct v8_state *state = V8_STATE(probe);
	size = size <= V8_MOST_TOLD ? size : 0;
	state->code.sizes[part] = (__u32)size;
	return v8_tell_pieces(context, probe, state->code_key, part, address, size);
}

/* Whatever is no array counts as empty. */
V8_INLINE __u64 v8_size_of_bytes(probe_context context, struct probe *probe, __u64 array)
{
	__u64 length = v8_field(context, probe, array, V8_ARRAY_LENGTH);

	return (__u32)length ? 0 : length >> 32;
}

PROBE_FUNCTION int v8_tell_part(probe_context context, struct probe *probe, __u32 part, __u64 array,
				__u64 items)
{
	return probe && v8_tell_bytes(context, probe, part, array - 1 + items,
				      v8_size_of_bytes(context, probe, array));
}

V8_INLINE void v8_begin_code(struct v8_state *state, enum v8_tier tier, __u64 function, __u64 first,
			     __u64 second)
{
	state->code.function = function;
	state->code.tier = tier;
	state->code.inlined_count = 0;
	__builtin_memset(state->code.sizes, 0, sizeof(state->code.sizes));
	state->code_key = probe_mix(
		probe_mix(probe_mix(probe_mix(function, state->code.start), state->code.size),
			  first),
		second);
}

V8_INLINE bool v8_end_code(probe_context context, struct probe *probe)
{
	*(struct v8_code_fact *)probe->fact.bytes = V8_STATE(probe)->code;
	return probe_tell(context, probe, V8_STATE(probe)->code_key, sizeof(struct v8_code_fact));
}

V8_INLINE __u64 v8_shared_of(probe_context context, struct probe *probe, __u64 function)
{
	return v8_field(context, probe, function, V8_SETTING(probe)->function_shared);
}

PROBE_FUNCTION int v8_add_interpreted(probe_context context, struct probe *probe,
				      __u64 frame_pointer, __u64 function, __u64 bytecode)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 shared = v8_shared_of(context, probe, function);
	__u64 positions = v8_field(context, probe, bytecode, setting->bytecode_positions);

	if (!v8_identify(context, probe, shared))
		return false;
	state->code.start = state->code.size = 0;
	v8_begin_code(state, V8_INTERPRETED, state->function, bytecode, positions);
	return (probe_knows(context, probe, state->code_key) ||
		(v8_type(context, probe, bytecode) == setting->bytecode_type &&
		 v8_tell_function(context, probe, shared) &&
		 v8_tell_part(context, probe, V8_POSITIONS, positions, V8_ARRAY_ITEMS) &&
		 v8_end_code(context, probe))) &&
	       v8_add_frame(probe, frame_pointer);
}

/* Baseline code does not say whose it is, but its function does. */
PROBE_FUNCTION int v8_tell_baseline(probe_context context, struct probe *probe, __u64 code,
				    __u64 function)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 shared = v8_shared_of(context, probe, function);

	/* While the collector moves the code, there are two copies. */
	if (v8_field(context, probe, v8_field(context, probe, shared, V8_SHARED_CODE),
		     V8_CODE_START) != v8_field(context, probe, code, V8_CODE_START) ||
	    !v8_identify(context, probe, shared))
		return false;

	__u64 bytecode = v8_field(context, probe, code, setting->code_data);
	v8_begin_code(state, V8_BASELINE, state->function, code, bytecode);
	if (probe_knows(context, probe, state->code_key))
		return true;
	if (!v8_tell_function(context, probe, shared))
		return false;
	if (v8_type(context, probe, bytecode) != setting->bytecode_type)
		return v8_end_code(context, probe);
	return v8_tell_part(context, probe, V8_BYTECODES, bytecode, setting->bytecode_bytes) &&
	       v8_tell_part(context, probe, V8_POSITIONS,
			    v8_field(context, probe, bytecode, setting->bytecode_positions),
			    V8_ARRAY_ITEMS) &&
	       v8_tell_part(context, probe, V8_LENGTHS,
			    v8_field(context, probe, code, setting->code_table), V8_ARRAY_ITEMS) &&
	       v8_end_code(context, probe);
}

/* Sets state->word. The reference may be a weak one. */
PROBE_FUNCTION int v8_read_literal(probe_context context, struct probe *probe, __u64 literals,
				   __u64 index)
{
	if (probe)
		V8_STATE(probe)->word = v8_item(context, probe, literals, index) & ~2ULL;
	return probe != 0;
}

/* Tells that the function which has just been told is in the code. */
PROBE_FUNCTION int v8_tell_inlined(probe_context context, struct probe *probe, __u64 index)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 positions = 0, size = 0;

	if (state->code.tier == V8_MAGLEV) {
		__u64 bytecode = v8_field(context, probe, state->shared, V8_SHARED_CODE);

		/* Baseline code takes the place of the bytecode, and points to it. */
		if (v8_type(context, probe, bytecode) != setting->bytecode_type)
			bytecode = v8_field(context, probe, bytecode, setting->code_data);
		if (v8_type(context, probe, bytecode) == setting->bytecode_type)
			positions = v8_field(context, probe, bytecode, setting->bytecode_positions);
		size = v8_size_of_bytes(context, probe, positions);
	}

	__u64 owner = probe_mix(state->function, positions);
	if (!v8_tell_pieces(context, probe, owner, V8_POSITIONS, positions - 1 + V8_ARRAY_ITEMS,
			    size))
		return false;
	*(struct v8_inlined_fact *)probe->fact.bytes =
		(struct v8_inlined_fact){ state->function, owner, size };
	return probe_tell(context, probe, v8_piece_key(state->code_key, V8_INLINED, index),
			  sizeof(struct v8_inlined_fact));
}

/* Maglev's positions are missing in one version, and in another leave out most of a loop. */
V8_INLINE bool v8_tell_translations(probe_context context, struct probe *probe, __u64 data)
{
	return v8_tell_bytes(context, probe, V8_DEOPTIMIZATION, data - 1 + V8_ARRAY_ITEMS,
			     (__u64)v8_length(context, probe, data) * V8_WORD) &&
	       v8_tell_part(context, probe, V8_TRANSLATIONS,
			    v8_item(context, probe, data, V8_TRANSLATIONS_INDEX), V8_ARRAY_ITEMS);
}

/* The data with which V8 would leave optimized code name its function, and the inlined ones. */
PROBE_FUNCTION int v8_tell_optimized(probe_context context, struct probe *probe, __u64 code,
				     __u32 tier)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 data = v8_field(context, probe, code, setting->code_data);
	__u64 shared = v8_item(context, probe, data, setting->shared_index);

	if (setting->wrapper_type)
		shared = v8_field(context, probe, shared, V8_WRAPPED);
	if (!v8_identify(context, probe, shared))
		return false;
	v8_begin_code(state, tier, state->function, code, data);
	if (probe_knows(context, probe, state->code_key))
		return true;
	if (v8_length(context, probe, data) <= setting->inlinings_index ||
	    !v8_tell_function(context, probe, shared) ||
	    !v8_tell_inlined(context, probe, V8_OUTERMOST) ||
	    (tier == V8_MAGLEV && !v8_tell_translations(context, probe, data)))
		return false;

	__u64 literals = v8_item(context, probe, data, setting->literals_index);
	state->code.inlined_count =
		(__u32)(v8_item(context, probe, data, V8_INLINED_COUNT_INDEX) >> 32);
	for (__u32 i = 0; i < V8_MOST_INLINED && i < state->code.inlined_count; i++)
		if (!v8_read_literal(context, probe, literals, i) ||
		    !v8_tell_function(context, probe, state->word) ||
		    !v8_tell_inlined(context, probe, i))
			return false;
	/* The instructions are followed by tables, and their size by that of the tables. */
	return v8_tell_part(context, probe, V8_POSITIONS,
			    v8_field(context, probe, code, setting->code_table), V8_ARRAY_ITEMS) &&
	       v8_tell_part(context, probe, V8_INLININGS,
			    v8_item(context, probe, data, setting->inlinings_index),
			    V8_ARRAY_ITEMS) &&
	       v8_tell_bytes(context, probe, V8_SAFEPOINTS, state->code.start + state->code.size,
			     v8_field(context, probe, code, setting->code_size) >> 32) &&
	       v8_end_code(context, probe);
}

/* Whether instructions begin at this address. They lie in a stream, which has a Code object that
 * points back. If so, it sets state->stream, and the code's start and size. */
PROBE_FUNCTION int v8_starts_code(probe_context context, struct probe *probe, __u64 start)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 stream = start - setting->stream_bytes + 1;
	__u64 code = v8_field(context, probe, stream, V8_STREAM_CODE);

	if (!v8_is_object(code) ||
	    !probe_read(context, state->object, sizeof(state->object), code - 1))
		return false;

	__u64 known = state->object[V8_CODE_START / V8_WORD] - setting->stream_bytes;
	/* One of the two may be the old copy of the other. */
	if (known != stream - 1 && v8_field(context, probe, stream, 0) != known &&
	    v8_word(context, probe, known) != stream - 1)
		return false;
	state->stream = stream;
	state->code.start = start;
	state->code.size = (__u32)v8_field(context, probe, code, setting->code_size);
	return true;
}

/* Whether a stream's first two words, a map or a new address and the Code object, may lie before
 * this place in the page that the fact holds. */
V8_INLINE bool v8_may_start_code(struct probe *probe, __u64 end)
{
	__u64 head[2];

	__builtin_memcpy(head,
			 __builtin_assume_aligned(probe->fact.bytes +
							  ((end - V8_SETTING(probe)->stream_bytes) &
							   (V8_PAGE - sizeof(head))),
						  V8_WORD),
			 sizeof(head));
	return !((head[0] | head[1]) & 0xff00000000000006ULL) && head[1] & 1;
}

PROBE_FUNCTION int v8_try_start(probe_context context, struct probe *probe, __u64 start, __u64 last)
{
	return probe && start <= last && v8_may_start_code(probe, start) &&
	       v8_starts_code(context, probe, start);
}

/* Looks for the last start of code in a page, up to an address. Gives 1 if there is one, and -1 if
 * the page cannot be read. */
PROBE_FUNCTION int v8_search_page(probe_context context, struct probe *probe, __u64 page,
				  __u64 last)
{
	if (!probe || !probe_read(context, probe->fact.bytes, V8_PAGE, page))
		return -1;
	for (__u64 end = V8_PAGE; end; end -= V8_CODE_ALIGNMENT)
		if (v8_try_start(context, probe, page + end, last))
			return 1;
	return 0;
}

/* Whether generated code holds this address. See v8_starts_code(). */
PROBE_FUNCTION int v8_find_code(probe_context context, struct probe *probe, __u64 address)
{
	if (!probe || address - V8_SETTING(probe)->file_start < V8_SETTING(probe)->file_size)
		return false;

	struct v8_state *state = V8_STATE(probe);
	__u64 key = probe_mix(probe->process, address / V8_CODE_ALIGNMENT);
	__u64 start = probe_recall(context, key), page = address & -V8_PAGE;

	if (start && v8_starts_code(context, probe, start) && address - start < state->code.size)
		return true;
	/* Other code is remembered with some of its bytes, in case its page is used again. */
	if (!probe_read(context, state->object, sizeof(__u64), page))
		return false;

	__u64 page_key = probe_mix(probe_mix(probe->process, page), state->object[0]);
	if (probe_recall(context, page_key) == V8_NO_CODE)
		return false;

	int found = 0;
	for (int i = 0; i < V8_MOST_CODE_PAGES && !found; i++, page -= V8_PAGE)
		found = v8_search_page(context, probe, page, address);
	if (found != 1) {
		probe_remember(context, page_key, V8_NO_CODE);
		return false;
	}
	probe_remember(context, key, state->code.start);
	return address - state->code.start < state->code.size;
}

/* Adds the code at an address, and tells whether it is compiled code. Baseline code is the frame's
 * function's, or has just been called. */
PROBE_FUNCTION int v8_add_code(probe_context context, struct probe *probe, __u64 address,
			       __u64 frame_pointer, __u64 function)
{
	if (!probe || !address || !v8_find_code(context, probe, address))
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	__u64 code = v8_field(context, probe, state->stream, V8_STREAM_CODE);
	__u64 kind = v8_field(context, probe, code, setting->code_flags) & V8_CODE_KIND_MASK;
	bool is_told;

	if (kind == setting->baseline_kind) {
		is_told = v8_tell_baseline(context, probe, code, function) ||
			  v8_tell_baseline(context, probe, code,
					   probe->registers[V8_FUNCTION_REGISTER]);
	} else if (kind > setting->baseline_kind) {
		is_told = v8_tell_optimized(context, probe, code,
					    (__u32)(kind - setting->baseline_kind + V8_BASELINE));
	} else if (kind == setting->regexp_kind || kind == setting->builtin_kind) {
		v8_begin_code(state, kind == setting->regexp_kind ? V8_REGEXP : V8_ENTRY_COPY, 0,
			      kind, 0);
		is_told =
			probe_knows(context, probe, state->code_key) || v8_end_code(context, probe);
	} else {
		return false;
	}
	if (is_told)
		v8_add_frame(probe, frame_pointer);
	return kind != setting->builtin_kind;
}
