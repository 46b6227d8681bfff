/*
 * What V8's probe (v8_probe.h) and its module say to each other.
 *
 * The collector moves and frees objects, so whatever names a frame is copied at the sample. A
 * reading lists frames, each with the key of its code. The code's fact leads to its function, and
 * that to its script. Tables and source texts are told in pieces, under keys that follow from their
 * owner's.
 */
#pragma once

#include "runtimes/probe.h"

/* What all known versions have in common. Places in objects are in bytes from their start. */
enum {
	V8_WORD = 8,
	V8_MAP_TYPE = 12,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_ITEMS = 16,
	V8_STRING_LENGTH = 12,
	V8_STRING_FIRST = 16, /* its characters, or what it is made from */
	V8_STRING_SECOND = 24,
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_LINE_OFFSET = 24,
	V8_SCRIPT_ID = 64,
	V8_SHARED_CODE = 8,
	V8_DEBUG_INFO_SCRIPT = 24,
	V8_WRAPPED = 8,
	V8_STREAM_CODE = 8,
	V8_CODE_STREAM = 32,
	V8_CODE_START = 40,
	V8_CODE_ALIGNMENT = 64,
	V8_CODE_KIND_MASK = 15,
	V8_TRANSLATIONS_INDEX = 0,
	V8_INLINED_COUNT_INDEX = 1,
	/* From the frame pointer. */
	V8_FRAME_CONTEXT = -8, /* or the frame's type, doubled */
	V8_FRAME_FUNCTION = -16,
	V8_FRAME_BYTECODE = -32,
	V8_FRAME_OFFSET = -40,
	V8_FRAME_OUTER_EXIT = -64,
	V8_ENTRY_FRAME = 1,
	V8_CONSTRUCT_ENTRY_FRAME = 2,
};

/* The bits of a string's type. */
enum {
	V8_STRING_SEQUENTIAL = 0,
	V8_STRING_PAIR = 1,
	V8_STRING_EXTERNAL = 2,
	V8_STRING_SLICE = 3,
	V8_STRING_THIN = 5,
	V8_STRING_FORM = 7,
	V8_STRING_ONE_BYTE = 8,
	V8_STRING_UNCACHED = 16,
	V8_STRING_TYPES = 128,
};

/* The words of the probe's setting. */
struct __attribute__((may_alias)) v8_setting {
	__u64 file_start, file_size, builtins_start, builtins_size;
	__u16 script_type, shared_type, scope_type, bytecode_type;
	__u16 debug_info_type, wrapper_type;
	__u16 function_shared, shared_name, shared_script;
	__u16 bytecode_positions, bytecode_bytes;
	__u16 code_data, code_table, code_flags, code_size, stream_bytes;
	__u16 literals_index, shared_index, inlinings_index;
	__u16 baseline_kind, regexp_kind, builtin_kind;
	__u16 scope_variables_index, scope_flags_shift;
};

/* A reading begins with the instructions at the sample, if they are generated ones. */
struct __attribute__((may_alias)) v8_reading {
	__u64 code_size;
	__u8 code[184];
};

/* Then come these. Code that some word of the innermost frames points into has no frame. */
struct v8_frame {
	__u64 frame_pointer, code;
};

/* The second is a function's own copy of the interpreter's entry, which
 * --interpreted-frames-native-stack makes. The last three are in the order of V8's kinds of code.
 */
enum v8_tier { V8_INTERPRETED, V8_ENTRY_COPY, V8_REGEXP, V8_BASELINE, V8_MAGLEV, V8_TURBOFAN };

enum v8_part {
	V8_POSITIONS, /* from places in the bytecode, or in optimized code, to places in the source
		       */
	V8_BYTECODES,
	V8_LENGTHS, /* of each bytecode's instructions in baseline code */
	V8_INLININGS,
	V8_SAFEPOINTS, /* the calls in optimized code */
	/* Of Maglev's code: the frames that the interpreter would have at each call. */
	V8_DEOPTIMIZATION,
	V8_TRANSLATIONS,
	V8_PARTS,
	V8_INLINED = V8_PARTS, /* each piece is a v8_inlined_fact */
	V8_SOURCE,
};

#define V8_PIECE 16384U
#define V8_MOST_PIECES 64U
#define V8_MOST_INLINED 512U
#define V8_MOST_TOLD (V8_MOST_PIECES * V8_PIECE)

static inline __u64 v8_piece_key(__u64 owner, __u64 part, __u64 number)
{
	return probe_mix(probe_mix(owner, part), number);
}

struct __attribute__((may_alias)) v8_code_fact {
	__u64 function, start, size;
	__u32 tier, inlined_count;
	__u32 sizes[V8_PARTS + V8_PARTS % 2];
};

/* The piece with this number is of the function that the others are inlined into. */
#define V8_OUTERMOST 0xffffffffU

struct __attribute__((may_alias)) v8_inlined_fact {
	__u64 function;
	__u64 positions, positions_size; /* for Maglev: the owner of those of its bytecode */
};

/* A name follows each of the next two, in runs, the last run first. Each run is a word with its
 * size in bytes and V8_WIDE_RUN, and then its characters. */
#define V8_WIDE_RUN 0x80000000U

struct __attribute__((may_alias)) v8_function_fact {
	__u64 script;
	__s32 start, end; /* in the source; -1 if they are not known */
};

/* Where a string's characters are. */
struct v8_characters {
	__u64 string; /* that holds them */
	__u64 address;
	__u32 size, width;
};

struct __attribute__((may_alias)) v8_script_fact {
	__u64 address, id;
	struct v8_characters source; /* or zeros */
	__u64 source_head[3]; /* of that string, from its second word on */
	__s32 line_offset;
	__u32 source_is_told;
};
