/*
 * The calls in optimized code. Its table of safepoints lists them. When V8 gives the code up, it
 * turns each return address to an exit at the code's end, and there builds interpreted frames as a
 * translation tells it to.
 */
#pragma once

#include "runtimes/v8_code.h"

/* By its number in the code with this key; or NULL. `fact` may be NULL. */
const struct v8_function *v8_inlined_function(struct v8_functions *functions, u64 key, u32 index,
					      struct v8_inlined_fact *fact);
/* Fills in code->calls, once the marks and the inlinings are there. False if a table is damaged. */
bool v8_read_calls(struct v8_functions *functions, u64 key, const struct cursor *parts,
		   struct v8_code *code);
