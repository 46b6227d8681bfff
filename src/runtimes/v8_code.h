/* A function's bytecode or instructions, and the frames that a place in them stands for. */
#pragma once

#include "runtimes/v8_functions.h"
#include "runtimes/v8_positions.h"

struct v8_inlining {
	u64 position; /* of the call */
	const struct v8_function *function;
	u32 index; /* see v8_inlined_function() */
};

struct v8_code {
	enum v8_tier tier;
	u64 start, size;
	const struct v8_function *function; /* NULL for a regular expression or an entry's copy */
	u32 inlined_count;
	v8_marks marks;
	v8_marks calls; /* each holds only for the last byte of a call, and overrules the marks */
	VECTOR(struct v8_inlining) inlinings;
};

/* One with only its functions' process set is empty. */
struct v8_codes {
	struct v8_functions functions;
	struct pair_map by_key;
};

void v8_codes_clear(struct v8_codes *codes);
/* NULL if its facts are missing or make no sense. */
const struct v8_code *v8_code_of(struct v8_codes *codes, u64 key);
/* Adds the frames for an offset in the bytecode, or in the instructions. */
void v8_code_weave(const struct v8_code *code, s64 offset, struct weave *weave, size_t native);
