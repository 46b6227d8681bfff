/*
 * CPython's probe: it finds the thread's state, and follows its frames.
 *
 * A code object may be freed and another made in its place, with new names and lines in the old
 * ones' places. So the key of a code's fact is made from all their contents, at every sample.
 */
#pragma once

#include "runtimes/python_reading.h"

/* Loops are nested, since the verifier goes through every turn of one. */
#define PYTHON_TURNS 64
#define PYTHON_ROUNDS 128
#define PYTHON_PIECE_WORDS 64
#define PYTHON_PIECE_SIZE (PYTHON_PIECE_WORDS * sizeof(__u64))
#define PYTHON_SEEN 32
#define PYTHON_CONTROL_BLOCK 4096
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_LOOP 3
/* Of 3.10: two offsets, in a frame and in a code object, and an opcode. */
#define PYTHON_10_STACK_DEPTH 80
#define PYTHON_10_BYTECODE 48
#define PYTHON_10_YIELD_FROM 72

/* The probe's own memory lies in the slack of its fact, which no fact reaches. */
struct __attribute__((may_alias)) python_walk {
	__u64 interpreter, thread, found, found_id;
	__u64 call, frame;
	__u64 count; /* of the reading's frames */
	__u64 groups; /* that have ended */
	__u64 last_code, key;
	/* Code on the stack cannot be freed, so its key holds for the rest of the sample. */
	struct python_seen {
		__u64 code, key;
	} seen[PYTHON_SEEN];
	struct python_code code;
	__u64 data[PYTHON_PARTS + 1]; /* where each part's contents are */
	__u64 frame_words[32], code_words[32], head[PYTHON_HEAD_SIZE / 8],
		piece[PYTHON_PIECE_WORDS + 1];
};

#define PYTHON_SETTING(probe) ((const struct python_setting *)(probe)->setting.words)
#define PYTHON_WALK(probe) ((struct python_walk *)((probe)->fact.bytes + PROBE_MESSAGE_SIZE))
#define PYTHON_READING(probe) ((struct python_reading *)(probe)->reading.bytes)
#define PYTHON_INLINE static inline __attribute__((always_inline))

/* The field at an offset in a copy of up to 256 bytes, with whatever follows it in its word. */
PYTHON_INLINE __u64 python_field(const __u64 *words, __u32 offset)
{
	return words[offset / 8 % 32] >> offset % 8 * 8;
}

PYTHON_INLINE __u64 python_load(probe_context context, __u64 address)
{
	__u64 word = 0;

	return probe_read(context, &word, sizeof(word), address) ? word : 0;
}

/* Keeps the compiler from moving a bound away from the value that the verifier must see it on. */
PYTHON_INLINE __u64 python_bound(__u64 value, __u64 most)
{
	__asm__ volatile("" : "+r"(value));
	value = value < most ? value : most;
	__asm__ volatile("" : "+r"(value));
	return value;
}

/* Mixes the first piece of so many bytes into the key. False if it cannot be read. */
PROBE_FUNCTION int python_hash_piece(probe_context context, struct probe *probe, __u64 address,
				     __u64 size)
{
	if (!probe)
		return 0;

	struct python_walk *walk = PYTHON_WALK(probe);
	__u64 key = walk->key;

	size = python_bound(size, PYTHON_PIECE_SIZE);
	walk->piece[size / 8] = 0;
	if (!probe_read(context, walk->piece, (__u32)size, address))
		return 0;
	for (__u64 i = 0; i < PYTHON_PIECE_WORDS && i * 8 < size; i++)
		key = probe_mix(key, walk->piece[i]);
	walk->key = key;
	return 1;
}

/* Describes one part of the code at hand, and mixes it into the key. */
PROBE_FUNCTION int python_hash_part(probe_context context, struct probe *probe, __u64 address,
				    int number)
{
	if (!probe)
		return 0;

	struct python_walk *walk = PYTHON_WALK(probe);
	__u64 index = python_bound((__u32)number, PYTHON_LINES);
	struct python_part *part = &walk->code.parts[index];
	__u64 head_size = number == PYTHON_LINES ? PYTHON_SETTING(probe)->bytes_data :
						   PYTHON_SETTING(probe)->text_ascii_data;

	*part = (struct python_part){ address, 0, 0 };
	if (probe_read(context, walk->head, (__u32)python_bound(head_size, PYTHON_HEAD_SIZE),
		       address))
		address += python_measure_part(PYTHON_SETTING(probe), (const __u8 *)walk->head,
					       number != PYTHON_LINES, part);
	walk->data[index] = address;
	for (__u64 at = 0; at < PROBE_SLACK && at < part->size; at += PYTHON_PIECE_SIZE)
		if (!python_hash_piece(context, probe, address + at, part->size - at))
			part->size = part->width = 0;
	walk->key = probe_mix(probe_mix(walk->key, part->address),
			      (__u64)part->size << 8 | part->width);
	return 1;
}

PROBE_FUNCTION int python_tell_code(probe_context context, struct probe *probe)
{
	if (!probe)
		return 0;

	struct python_walk *walk = PYTHON_WALK(probe);
	__u64 at = sizeof(walk->code);

	for (int i = 0; i < PYTHON_PARTS; i++) {
		struct python_part *part = &walk->code.parts[i];

		if (!probe_read(context, probe->fact.bytes + python_bound(at, PROBE_SLACK),
				(__u32)python_bound(part->size, PROBE_SLACK), walk->data[i]))
			part->size = part->width = 0;
		at += part->size;
	}
	*(struct python_code *)probe->fact.bytes = walk->code;
	return probe_tell(context, probe, walk->key, at);
}

/* Leaves the code's key and words in the walk. False if it is no code object. */
PROBE_FUNCTION int python_read_code(probe_context context, struct probe *probe, __u64 code)
{
	if (!probe)
		return 0;

	const struct python_setting *setting = PYTHON_SETTING(probe);
	struct python_walk *walk = PYTHON_WALK(probe);

	if (code && code == walk->last_code)
		return 1;
	walk->last_code = 0;
	if (!probe_read(context, walk->code_words,
			(__u32)python_bound(setting->code_size, sizeof(walk->code_words)), code))
		return 0;

	struct python_seen *seen =
		&walk->seen[python_bound(probe_mix(0, code) % PYTHON_SEEN, PYTHON_SEEN - 1)];
	if (seen->code == code) {
		walk->key = seen->key;
		walk->last_code = code;
		return 1;
	}

	/* A program that embeds Python may have its own copy of the type. */
	__u64 type = python_field(walk->code_words, setting->object_type);
	if (type != setting->code_type &&
	    python_load(context, type + setting->type_name) !=
		    (python_load(context, setting->code_type + setting->type_name) ?: 1))
		return 0;
	walk->key = walk->code.first_line =
		(__u32)python_field(walk->code_words, setting->code_first_line);
	python_hash_part(context, probe, python_field(walk->code_words, setting->code_name),
			 PYTHON_NAME);
	python_hash_part(context, probe, python_field(walk->code_words, setting->code_file),
			 PYTHON_FILE);
	python_hash_part(context, probe, python_field(walk->code_words, setting->code_lines),
			 PYTHON_LINES);
	seen->key = walk->key |= 1;
	seen->code = walk->last_code = code;
	if (!probe_knows(context, probe, walk->key))
		python_tell_code(context, probe);
	return 1;
}

/* Adds the frame whose words are in the walk, if there is room. */
PYTHON_INLINE int python_add_frame(probe_context context, struct probe *probe)
{
	const struct python_setting *setting = PYTHON_SETTING(probe);
	struct python_walk *walk = PYTHON_WALK(probe);
	/* From 3.14 the lowest bits of a reference are tags. */
	__u64 code = python_field(walk->frame_words, setting->frame_code) & -8ULL;
	__u64 place = python_field(walk->frame_words, setting->frame_instruction);
	__u64 first = code + setting->code_instructions;

	if (walk->count >= PYTHON_FRAMES - 1) {
		PYTHON_READING(probe)->end = PYTHON_TOO_DEEP;
		return 1;
	}
	if (!python_read_code(context, probe, code))
		return 0;

	__u64 copy = setting->frame_copy ?
			     (__u32)python_field(walk->frame_words, setting->frame_copy) :
			     0;
	if (copy)
		first = python_load(context, python_field(walk->code_words, setting->code_copies) +
						     (copy + 1) * sizeof(__u64));
	PYTHON_READING(probe)->frames[python_bound(walk->count++, PYTHON_FRAMES - 1)] =
		(struct python_frame){ walk->key,
				       (__s32)(setting->minor == 10 ? place : (place - first) >> 1),
				       0 };
	return 1;
}

PYTHON_INLINE void python_end_group(struct probe *probe, __u64 anchor)
{
	struct python_walk *walk = PYTHON_WALK(probe);
	struct python_frame *last =
		&PYTHON_READING(probe)->frames[python_bound(walk->count - 1, PYTHON_FRAMES - 1)];

	if (walk->count && !last->anchor)
		last->anchor = (__u32)anchor | 1;
	walk->groups++;
}

/* The record that comes after a call's, or 0 if `call` is the last. That one is no call's, and lies
 * in the thread's state, where 3.10 leaves its link unset. */
PYTHON_INLINE __u64 python_outer_call(probe_context context, const struct probe *probe,
				      __u64 thread, __u64 call)
{
	const struct python_setting *setting = PYTHON_SETTING(probe);

	return call && call != thread + setting->thread_last_call ?
		       python_load(context, call + setting->call_previous) :
		       0;
}

/* The thread may have been stopped between linking a call and giving it a frame. */
PYTHON_INLINE int python_give_up_group(probe_context context, struct probe *probe)
{
	const struct python_setting *setting = PYTHON_SETTING(probe);
	struct python_walk *walk = PYTHON_WALK(probe);

	if (walk->groups || !setting->call_previous || setting->minor == 10) {
		PYTHON_READING(probe)->end = PYTHON_UNREADABLE;
		return 0;
	}
	PYTHON_READING(probe)->unlinked = (__u32)walk->call | 1;
	walk->count = 0;
	walk->groups++;
	walk->call = python_load(context, walk->call + setting->call_previous);
	walk->frame = python_load(context, walk->call + setting->call_frame);
	PYTHON_READING(probe)->end = walk->call ? PYTHON_WHOLE : PYTHON_UNREADABLE;
	return walk->call != 0;
}

/* In 3.11 a frame stays linked for a moment after it has been popped. */
PYTHON_INLINE bool python_is_popped(probe_context context, struct probe *probe)
{
	const struct python_walk *walk = PYTHON_WALK(probe);
	__u64 top = walk->found + PYTHON_SETTING(probe)->thread_stack_top;

	return PYTHON_SETTING(probe)->thread_stack_top && !walk->count && !walk->groups &&
	       walk->frame >= python_load(context, top) &&
	       walk->frame < python_load(context, top + sizeof(__u64));
}

/*
 * throw() links each generator that it passes through, though no call of the loop runs it. In 3.10
 * such a frame counts as running, but has stored its stack and stands before a YIELD_FROM. In 3.11
 * it still has the flag that ends a group, but the outer call's frame does not come next.
 */
PROBE_FUNCTION int python_is_passed_through(probe_context context, struct probe *probe,
					    __u64 outer_call)
{
	if (!probe)
		return 0;

	const struct python_setting *setting = PYTHON_SETTING(probe);
	const struct python_walk *walk = PYTHON_WALK(probe);
	__u64 owner = python_field(walk->frame_words, setting->frame_owner);
	__u64 next = (__u32)python_field(walk->frame_words, setting->frame_instruction) + 1;
	__u64 bytecode = python_field(walk->code_words, PYTHON_10_BYTECODE) + setting->bytes_data;

	if (setting->minor == 10)
		return !(__u8)owner &&
		       (__s32)python_field(walk->frame_words, PYTHON_10_STACK_DEPTH) > 0 &&
		       (__u8)python_load(context, bytecode + 2 * next) == PYTHON_10_YIELD_FROM;
	return setting->minor == 11 && (__u8)(owner >> 8) == PYTHON_OWNED_BY_GENERATOR &&
	       walk->frame && outer_call &&
	       walk->frame != python_load(context, outer_call + setting->call_frame);
}

/* There are no more frames. A greenlet starts with a record of a call that has none. */
PYTHON_INLINE int python_end_calls(probe_context context, struct probe *probe)
{
	struct python_walk *walk = PYTHON_WALK(probe);
	__u64 outer_call = python_outer_call(context, probe, walk->found, walk->call);
	bool is_outermost = !python_outer_call(context, probe, walk->found, outer_call);

	if (!outer_call)
		return 0;
	if (PYTHON_SETTING(probe)->minor != 10)
		return walk->groups && is_outermost ? 0 : python_give_up_group(context, probe);
	PYTHON_READING(probe)->more_calls += is_outermost ? 1 : 2;
	PYTHON_READING(probe)->frames[python_bound(walk->count++, PYTHON_FRAMES - 1)] =
		(struct python_frame){ 0, 0, (__u32)walk->call | 1 };
	return 0;
}

/* Takes one frame. False at the end. */
PROBE_FUNCTION int python_step(probe_context context, struct probe *probe)
{
	if (!probe)
		return 0;

	const struct python_setting *setting = PYTHON_SETTING(probe);
	struct python_walk *walk = PYTHON_WALK(probe);

	if (!walk->frame)
		return python_end_calls(context, probe);
	if (!probe_read(context, walk->frame_words,
			(__u32)python_bound(setting->frame_size, sizeof(walk->frame_words)),
			walk->frame))
		return python_give_up_group(context, probe);

	/* The owner's place is taken in 3.11 by the flag that ends a group, and in 3.10 by the
	 * state, which is 0 while the frame runs. */
	__u8 owner = (__u8)python_field(walk->frame_words, setting->frame_owner);
	bool is_marker = setting->minor >= 12 && owner >= PYTHON_OWNED_BY_LOOP;
	__u64 anchor = setting->call_previous ? walk->call : walk->frame;

	if (!walk->count)
		PYTHON_READING(probe)->is_leaving = owner;
	if (!is_marker && !python_is_popped(context, probe) && !python_add_frame(context, probe))
		return python_give_up_group(context, probe);
	walk->frame = python_field(walk->frame_words, setting->frame_previous);
	if (!is_marker && setting->minor != 10 && (setting->minor != 11 || !owner))
		return 1;

	__u64 outer_call = python_outer_call(context, probe, walk->found, walk->call);
	if (python_is_passed_through(context, probe, outer_call))
		return 1;
	if (setting->minor == 10)
		PYTHON_READING(probe)->more_calls -= !outer_call;
	else if (setting->call_previous &&
		 (!outer_call ||
		  walk->frame != python_load(context, outer_call + setting->call_frame)))
		return python_give_up_group(context, probe);
	walk->call = outer_call;
	python_end_group(probe, anchor);
	return PYTHON_READING(probe)->end == PYTHON_WHOLE;
}

/* Points the walk at a thread state's innermost frame. False if it runs no Python. */
PYTHON_INLINE bool python_enter_thread(probe_context context, struct probe *probe, __u64 thread)
{
	const struct python_setting *setting = PYTHON_SETTING(probe);
	__u64 call = setting->thread_call ? python_load(context, thread + setting->thread_call) : 0;
	__u64 frame = python_load(context, setting->thread_frame ? thread + setting->thread_frame :
								   call + setting->call_frame);

	if (call ? !python_outer_call(context, probe, thread, call) :
		   !python_load(context, frame + setting->frame_previous))
		return false;
	PYTHON_WALK(probe)->found = thread;
	PYTHON_WALK(probe)->call = call;
	PYTHON_WALK(probe)->frame = frame;
	return true;
}

/*
 * Looks at one thread state. False when the search is over. A thread's id is the address of its
 * control block, which lies at or just below the thread pointer, and just above the stack of any
 * but the first thread.
 */
PROBE_FUNCTION int python_search(probe_context context, struct probe *probe)
{
	if (!probe)
		return 0;

	const struct python_setting *setting = PYTHON_SETTING(probe);
	struct python_walk *walk = PYTHON_WALK(probe);
	__u64 thread = walk->thread;

	if (!thread) {
		walk->thread =
			python_load(context, walk->interpreter + setting->interpreter_threads);
		walk->interpreter =
			walk->interpreter ?
				python_load(context,
					    walk->interpreter + setting->interpreter_next) :
				0;
		return walk->thread || walk->interpreter;
	}

	__u64 id = python_load(context, thread + setting->thread_id);
	walk->thread = python_load(context, thread + setting->thread_next);
	if (probe->thread_pointer)
		return probe->thread_pointer - id >= PYTHON_CONTROL_BLOCK ||
		       !python_enter_thread(context, probe, thread);

	/* The list ends with the first thread. */
	bool has_one_above = walk->found_id > probe->stack_pointer;
	if ((id > probe->stack_pointer ? !has_one_above || id < walk->found_id :
					 !has_one_above && id != walk->found_id) &&
	    python_enter_thread(context, probe, thread))
		walk->found_id = id;
	return 1;
}

PROBE_FUNCTION int python_round(probe_context context, struct probe *probe, int searches)
{
	for (int turn = 0; turn < PYTHON_TURNS; turn++)
		if (!(searches ? python_search(context, probe) : python_step(context, probe)))
			return 0;
	return 1;
}

/* False if it has not come to an end. */
PROBE_FUNCTION int python_loop(probe_context context, struct probe *probe, int searches)
{
	for (int round = 0; round < PYTHON_ROUNDS; round++)
		if (!python_round(context, probe, searches))
			return 1;
	return 0;
}

/* Whether a state that was once this thread's still is, and is still in the only interpreter. */
PYTHON_INLINE bool python_is_current(probe_context context, struct probe *probe, __u64 thread)
{
	const struct python_setting *setting = PYTHON_SETTING(probe);
	__u64 interpreter = PYTHON_WALK(probe)->interpreter;
	__u64 previous = thread ? python_load(context, thread + setting->thread_previous) : 0;

	return thread &&
	       probe->thread_pointer - python_load(context, thread + setting->thread_id) <
		       PYTHON_CONTROL_BLOCK &&
	       python_load(context, previous ?
					    previous + setting->thread_next :
					    interpreter + setting->interpreter_threads) == thread &&
	       !python_load(context, interpreter + setting->interpreter_next);
}

PYTHON_INLINE void python_probe(probe_context context, struct probe *probe)
{
	struct python_walk *walk = PYTHON_WALK(probe);
	struct python_reading *reading = PYTHON_READING(probe);
	__u64 key = probe_mix(probe_mix(PROBE_PYTHON, probe->process), probe->thread);
	__u64 thread = probe->thread_pointer ? probe_recall(context, key) : 0;

	__builtin_memset(walk, 0, __builtin_offsetof(struct python_walk, code));
	__builtin_memset(reading, 0, __builtin_offsetof(struct python_reading, frames));
	walk->interpreter = python_load(context, PYTHON_SETTING(probe)->interpreters);
	if (!python_is_current(context, probe, thread) ||
	    !python_enter_thread(context, probe, thread)) {
		python_loop(context, probe, 1);
		probe_remember(context, key, walk->found);
	}
	if (walk->found && !python_loop(context, probe, 0))
		reading->end = PYTHON_TOO_DEEP;
	probe->reading.size = __builtin_offsetof(struct python_reading, frames) +
			      walk->count * sizeof(struct python_frame);
}
