/* A function's bytecode or instructions, and the frames that a place in them stands for. */
#pragma once

#include "runtimes/v8_functions.h"
#include "runtimes/v8_layout.h"

/* A position is V8's own: a place in a script, and the inlined call that it is part of. */
struct v8_mark {
	s64 offset;
	u64 position;
};

struct v8_inlining {
	u64 position; /* of the call */
	const struct v8_function *function;
};

struct v8_code {
	enum v8_tier tier;
	u64 start, size;
	const struct v8_function *function; /* NULL for a regular expression */
	VECTOR(struct v8_mark) marks; /* each holds up to the next */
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
