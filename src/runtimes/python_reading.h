/* What CPython's probe is given, and what it gives back. */
#pragma once

#include "runtimes/probe.h"

/* The words of its setting. All but the first three are offsets in CPython's structures. */
struct __attribute__((may_alias)) python_setting {
	__u64 interpreters, code_type; /* the addresses of the list's head, and of PyCode_Type */
	__u32 minor;
	__u32 interpreter_next, interpreter_threads;
	__u32 thread_previous, thread_next, thread_id, thread_frame;
	/* Up to 3.12, each call of the interpreter's loop links a record on the native stack. */
	__u32 thread_call, thread_last_call, call_frame, call_previous;
	__u32 thread_stack_top; /* in 3.11; the limit follows it */
	__u32 frame_size, frame_previous, frame_code, frame_instruction, frame_owner;
	__u32 frame_copy, code_copies; /* without the GIL, each thread has a copy of the bytecode */
	__u32 code_size, code_name, code_file, code_lines, code_first_line, code_instructions;
	__u32 object_type, type_name, bytes_size, bytes_data;
	__u32 text_length, text_state, text_kind_shift, text_ascii_data, text_compact_data;
};

_Static_assert(sizeof(struct python_setting) <= PROBE_SETTING_WORDS * sizeof(__u64), "too large");

enum python_end {
	PYTHON_WHOLE,
	PYTHON_TOO_DEEP,
	PYTHON_UNREADABLE, /* the frames after the last anchor mean nothing */
};

/* Innermost first. The frames that one call of the interpreter's loop runs are a group. */
struct python_frame {
	__u64 key; /* of its code's fact */
	__s32 instruction; /* in units of two bytes */
	__u32 anchor; /* on a group's last: the lower half of an address in that call's native frame
		       */
};

#define PYTHON_FRAMES (PROBE_MESSAGE_SIZE / sizeof(struct python_frame) - 1)

struct __attribute__((may_alias)) python_reading {
	__u32 end;
	__u32 unlinked; /* the anchor of an innermost call whose frames made no sense, or 0 */
	/* In 3.10 the calls and the frames are two lists. How many more calls there are. */
	__s32 more_calls;
	__u32 is_leaving; /* in 3.10, whether the innermost frame has stopped running */
	struct python_frame frames[PYTHON_FRAMES];
};

enum { PYTHON_NAME, PYTHON_FILE, PYTHON_LINES, PYTHON_PARTS };

/* A str or bytes object. */
struct python_part {
	__u64 address;
	__u32 size; /* in bytes */
	__u32 width; /* of a character; 0 if the object could not be read */
};

/* A fact. The bytes of the parts follow. */
struct __attribute__((may_alias)) python_code {
	__u64 first_line;
	struct python_part parts[PYTHON_PARTS];
};

#define PYTHON_LONGEST_TEXT 4096U
#define PYTHON_HEAD_SIZE 64U

/* Finds the contents of a part, from the first bytes of its object. Gives their offset. */
static inline __u32 python_measure_part(const struct python_setting *setting, const __u8 *head,
					int is_text, struct python_part *part)
{
	__u32 length_at = is_text ? setting->text_length : setting->bytes_size;
	__u64 length = *(const __u64 *)(head + (length_at & (PYTHON_HEAD_SIZE - 8)));
	__u32 state = *(const __u32 *)(head + (setting->text_state & (PYTHON_HEAD_SIZE - 8))) >>
		      (setting->text_kind_shift & 15);
	__u32 width = is_text ? state & 7 : 1, most = is_text ? PYTHON_LONGEST_TEXT : PROBE_SLACK;

	/* After the kind come the bits "compact" and "ascii". */
	if (length >> 31 || (is_text && (!(state & 8) || !width || width == 3 || width > 4)))
		width = 0;
	part->width = width;
	part->size = length * width < most ? (__u32)length * width : most;
	return !is_text	  ? setting->bytes_data :
	       state & 16 ? setting->text_ascii_data :
			    setting->text_compact_data;
}
