/*
 * The part of V8's probe that tells functions and scripts. See v8_probe_facts.h.
 *
 * A sample may come in the middle of a collection. The old copy of an object that has moved then
 * has the new address in place of its map, and is whole otherwise until nothing points to it.
 *
 * A key is made of addresses and of a script's id, which is never used again. So an object that has
 * taken another's place gets another key, and what a stale pointer leads to gets a key that no
 * living object has.
 *
 * BPF allows calls eight deep, and the probe uses them all. An older verifier
 * follows each path through each turn of a loop, so a long loop does nothing but call a function.
 */
#pragma once

#include "runtimes/v8_probe_facts.h"

#define V8_MOST_RUN 2048U
#define V8_MOST_RUNS 128
#define V8_MOST_PENDING 8U
#define V8_MOST_WRAPPERS 4
#define V8_NO_TYPE 0xffff
#define V8_BUSY (-2)

/* The flags of a function's scope. */
#define V8_SCOPE_SAVES_CLASS (1U << 10)
#define V8_SCOPE_HAS_NAME (3U << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1U << 14)
#define V8_SCOPE_COUNT_INDEX 2
#define V8_SCOPE_FIXED_ITEMS 3
/* From so many variables on, their names are in one table. */
#define V8_SCOPE_MANY 75

/* BPF has little stack, and its functions give only an int. */
struct __attribute__((may_alias)) v8_state {
	__u64 word, object[8];
	/* Of the function that was identified last. */
	__u64 function, shared, name, script, script_key, script_id, script_holder;
	struct v8_characters characters;
	__u64 pending[V8_MOST_PENDING], pending_count, fact_size;
	struct {
		__u64 owner, address, size, number;
	} pieces;
	__u64 stream, code_key;
	struct v8_code_fact code;
	/* The walk. */
	__u64 program_counter, frame_pointer, stack_pointer, frame[10];
	__u64 first_script; /* the pointer of its first frame with a function, or 0 */
	__u64 has_met_entry;
	__u64 searched, search_end; /* the second is 0 during the first walk */
};

_Static_assert(sizeof(struct v8_state) <= PROBE_STATE_WORDS * sizeof(__u64), "the state fits");
_Static_assert(sizeof(struct v8_setting) <= PROBE_SETTING_WORDS * sizeof(__u64), "so does this");

#define V8_INLINE static inline __attribute__((always_inline))
#define V8_STATE(probe) ((struct v8_state *)(probe)->state)
#define V8_SETTING(probe) ((const struct v8_setting *)(probe)->setting.words)

V8_INLINE bool v8_is_object(__u64 word)
{
	return (word & 7) == 1 && !(word >> 56);
}

/* 0 if it cannot be read. */
V8_INLINE __u64 v8_word(probe_context context, struct probe *probe, __u64 address)
{
	struct v8_state *state = V8_STATE(probe);

	probe_read(context, &state->word, sizeof(state->word), address);
	return state->word;
}

V8_INLINE __u64 v8_field(probe_context context, struct probe *probe, __u64 object, __u64 place)
{
	return v8_is_object(object) ? v8_word(context, probe, object - 1 + place) : 0;
}

V8_INLINE __u64 v8_item(probe_context context, struct probe *probe, __u64 array, __u64 index)
{
	return v8_field(context, probe, array, V8_ARRAY_ITEMS + index * V8_WORD);
}

/* Of an array or a string. */
V8_INLINE __u32 v8_length(probe_context context, struct probe *probe, __u64 array)
{
	return (__u32)(v8_field(context, probe, array, V8_ARRAY_LENGTH) >> 32);
}

V8_INLINE int v8_type(probe_context context, struct probe *probe, __u64 object)
{
	__u64 map = v8_field(context, probe, object, 0);

	if (map && !(map & 7))
		map = v8_word(context, probe, map);
	return v8_is_object(map) ? (__u16)v8_field(context, probe, map, V8_MAP_TYPE) : V8_NO_TYPE;
}

/* Tells the next of state->pieces. False after the last, or if it fails. */
PROBE_FUNCTION int v8_tell_piece(probe_context context, struct probe *probe, __u64 part)
{
	if (!probe || !V8_STATE(probe)->pieces.size)
		return false;

	__auto_type left = &V8_STATE(probe)->pieces;
	__u64 key = v8_piece_key(left->owner, part, left->number);
	__u64 size = left->size < V8_PIECE ? left->size : V8_PIECE;

	if (!probe_knows(context, probe, key) &&
	    !(probe_read(context, probe->fact.bytes, (__u32)size, left->address) &&
	      probe_tell(context, probe, key, size)))
		return false;
	left->address += size;
	left->size -= size;
	left->number++;
	return true;
}

V8_INLINE bool v8_tell_pieces(probe_context context, struct probe *probe, __u64 owner, __u64 part,
			      __u64 address, __u64 size)
{
	__auto_type left = &V8_STATE(probe)->pieces;

	left->owner = owner;
	left->address = address;
	left->size = size;
	left->number = 0;
	for (__u32 i = 0; i < V8_MOST_PIECES && v8_tell_piece(context, probe, part); i++)
		;
	return !left->size;
}

/* The collector may move a string that only wraps another to that other, which has another form. */
V8_INLINE bool v8_has_become_another(probe_context context, struct probe *probe, __u64 string)
{
	__u64 moved_to = v8_field(context, probe, string, 0);
	__u64 first = v8_field(context, probe, string, V8_STRING_FIRST);

	return !v8_is_object(moved_to) &&
	       v8_word(context, probe, moved_to + V8_STRING_FIRST) != first;
}

/* Sets state->characters, and gives V8_STRING_SEQUENTIAL. For a pair of two strings, it sets only
 * the string, and gives V8_STRING_PAIR. One that is changing gives V8_BUSY, and anything else -1.
 */
PROBE_FUNCTION int v8_find_characters(probe_context context, struct probe *probe, __u64 string)
{
	if (!probe)
		return -1;

	struct v8_characters *found = &V8_STATE(probe)->characters;
	found->size = v8_length(context, probe, string);
	found->address = 0;
	for (int i = 0; i < V8_MOST_WRAPPERS; i++) {
		int type = v8_type(context, probe, string), form = type & V8_STRING_FORM;

		found->string = string;
		if (type >= V8_STRING_TYPES)
			break;
		if (v8_has_become_another(context, probe, string))
			return V8_BUSY;
		if (form == V8_STRING_SEQUENTIAL || form == V8_STRING_EXTERNAL) {
			if (type & V8_STRING_UNCACHED)
				break;
			found->width = type & V8_STRING_ONE_BYTE ? 1 : 2;
			found->size *= found->width;
			found->address *= found->width;
			found->address +=
				form ? v8_field(context, probe, string, V8_STRING_SECOND) :
				       string - 1 + V8_STRING_FIRST;
			return V8_STRING_SEQUENTIAL;
		}

		__u64 second = v8_field(context, probe, string, V8_STRING_SECOND);
		string = v8_field(context, probe, string, V8_STRING_FIRST);
		if (form == V8_STRING_PAIR && v8_length(context, probe, second))
			return v8_length(context, probe, string) < found->size ? V8_STRING_PAIR :
										 V8_BUSY;
		if (form == V8_STRING_SLICE)
			found->address += second >> 32;
	}
	return -1;
}

/* Takes the last of the pending strings, and adds it to the fact or splits it. */
PROBE_FUNCTION int v8_add_run(probe_context context, struct probe *probe)
{
	if (!probe)
		return false;

	struct v8_state *state = V8_STATE(probe);
	const struct v8_characters *found = &state->characters;
	int form = v8_find_characters(context, probe,
				      state->pending[--state->pending_count % V8_MOST_PENDING]);

	if (form == V8_STRING_PAIR && state->pending_count + 2 <= V8_MOST_PENDING) {
		__u64 half = v8_field(context, probe, found->string, V8_STRING_FIRST);

		state->pending[state->pending_count++ % V8_MOST_PENDING] = half;
		half = v8_field(context, probe, found->string, V8_STRING_SECOND);
		state->pending[state->pending_count++ % V8_MOST_PENDING] = half;
		return true;
	}
	if (form != V8_STRING_SEQUENTIAL || state->fact_size >= PROBE_MESSAGE_SIZE / 2)
		return false;

	__u8 *to = probe->fact.bytes + state->fact_size % PROBE_MESSAGE_SIZE;
	__u32 size = found->size < V8_MOST_RUN ? found->size : V8_MOST_RUN;
	__u32 head = size | (found->width == 2 ? V8_WIDE_RUN : 0);

	__builtin_memcpy(to, &head, sizeof(head));
	state->fact_size += sizeof(head) + size;
	state->word = size;
	return !size ||
	       probe_read(context, to + sizeof(head),
			  *(volatile __u64 *)&state->word & (2 * V8_MOST_RUN - 1), found->address);
}

/* The fact's first `size` bytes are filled in. `name` may be 0. */
V8_INLINE bool v8_tell_with_name(probe_context context, struct probe *probe, __u64 key, __u64 size,
				 __u64 name)
{
	struct v8_state *state = V8_STATE(probe);

	state->fact_size = size;
	state->pending[0] = name;
	state->pending_count = name != 0;
	for (int i = 0; i < V8_MOST_RUNS && state->pending_count; i++)
		if (!v8_add_run(context, probe))
			return false;
	return !state->pending_count && probe_tell(context, probe, key, state->fact_size);
}

V8_INLINE bool v8_is_text(probe_context context, struct probe *probe, __u64 object)
{
	return v8_type(context, probe, object) < V8_STRING_TYPES &&
	       v8_length(context, probe, object);
}

/* Of the function that was identified last. */
V8_INLINE bool v8_tell_script(probe_context context, struct probe *probe)
{
	struct v8_state *state = V8_STATE(probe);
	struct v8_characters *source = &state->characters;
	struct v8_script_fact *fact = (struct v8_script_fact *)probe->fact.bytes;

	if (probe_knows(context, probe, state->script_key))
		return true;

	int form = v8_find_characters(context, probe,
				      v8_field(context, probe, state->script, V8_SCRIPT_SOURCE));
	if (form == V8_BUSY)
		return false;
	if (form != V8_STRING_SEQUENTIAL)
		__builtin_memset(source, 0, sizeof(*source));

	bool is_told = source->size <= V8_MOST_TOLD &&
		       v8_tell_pieces(context, probe, state->script_key, V8_SOURCE, source->address,
				      source->size);

	fact->address = state->script;
	fact->id = state->script_id;
	fact->source = *source;
	fact->source_is_told = is_told;
	probe_read(context, fact->source_head, sizeof(fact->source_head),
		   source->string - 1 + V8_WORD);
	fact->line_offset =
		(__s32)(v8_field(context, probe, state->script, V8_SCRIPT_LINE_OFFSET) >> 32);

	__u64 name = v8_field(context, probe, state->script, V8_SCRIPT_NAME);
	return v8_tell_with_name(context, probe, state->script_key, sizeof(*fact),
				 v8_is_text(context, probe, name) ? name : 0);
}

V8_INLINE __u64 v8_scope_item(probe_context context, struct probe *probe, __u64 index)
{
	return v8_field(context, probe, V8_STATE(probe)->name, (1 + index) * V8_WORD);
}

/* Sets state->word to the function's name or 0, and puts its place in the source into the fact.
 * After a scope's variables come its name, the name that V8 has inferred, and in old versions the
 * place. */
PROBE_FUNCTION int v8_read_scope(probe_context context, struct probe *probe)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_function_fact *fact = (struct v8_function_fact *)probe->fact.bytes;
	__u64 flags = v8_scope_item(context, probe, 0) >> (setting->scope_flags_shift & 63);
	__u64 count = v8_scope_item(context, probe, V8_SCOPE_COUNT_INDEX) >> 32, name = 0;
	__u64 index = setting->scope_variables_index + (count < V8_SCOPE_MANY ? count : 1) + count +
		      !!(flags & V8_SCOPE_SAVES_CLASS);

	if (flags & V8_SCOPE_HAS_NAME) {
		name = v8_scope_item(context, probe, index);
		name = v8_is_text(context, probe, name) ? name : 0;
		index += 2;
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		__u64 inferred = v8_scope_item(context, probe, index++);

		if (!name && v8_is_text(context, probe, inferred))
			name = inferred;
	}
	if (setting->scope_variables_index > V8_SCOPE_FIXED_ITEMS)
		index = V8_SCOPE_FIXED_ITEMS;
	fact->start = (__s32)(v8_scope_item(context, probe, index) >> 32);
	fact->end = (__s32)(v8_scope_item(context, probe, index + 1) >> 32);
	V8_STATE(probe)->word = name;
	return true;
}

/* Sets state->function to the key of a SharedFunctionInfo. False if it has no script. */
PROBE_FUNCTION int v8_identify(probe_context context, struct probe *probe, __u64 shared)
{
	if (!probe)
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);

	if (!v8_is_object(shared) ||
	    !probe_read(context, state->object, 6 * sizeof(__u64), shared - 1))
		return false;

	__u64 holder = state->object[setting->shared_script / V8_WORD % 8], script = holder;
	state->name = state->object[setting->shared_name / V8_WORD % 8];
	if (!holder || holder != state->script_holder) {
		int type = v8_type(context, probe, script);

		if (type == setting->debug_info_type) {
			script = v8_field(context, probe, holder, V8_DEBUG_INFO_SCRIPT);
			type = v8_type(context, probe, script);
		}
		if (type != setting->script_type)
			return false;
		state->script_holder = holder;
		state->script = script;
		state->script_id = v8_field(context, probe, script, V8_SCRIPT_ID);
		state->script_key =
			probe_mix(probe_mix(probe_mix(probe->process, probe->thread), script),
				  state->script_id);
	}
	state->shared = shared;
	state->function = probe_mix(probe_mix(state->script_key, shared), state->name);
	return true;
}

/* Identifies it too. */
PROBE_FUNCTION int v8_tell_function(probe_context context, struct probe *probe, __u64 shared)
{
	if (!probe || !v8_identify(context, probe, shared))
		return false;

	const struct v8_setting *setting = V8_SETTING(probe);
	struct v8_state *state = V8_STATE(probe);
	struct v8_function_fact *fact = (struct v8_function_fact *)probe->fact.bytes;

	if (probe_knows(context, probe, state->function))
		return true;
	if (v8_type(context, probe, shared) != setting->shared_type ||
	    !v8_tell_script(context, probe))
		return false;
	fact->script = state->script_key;
	fact->start = fact->end = -1;
	if (v8_type(context, probe, state->name) == setting->scope_type)
		v8_read_scope(context, probe);
	else if (v8_is_text(context, probe, state->name))
		state->word = state->name;
	else
		return false;
	return v8_tell_with_name(context, probe, state->function, sizeof(*fact), state->word);
}
