/* V8's tables from offsets in code to positions. A position is a place in a script, and the inlined
 * call that it is part of. */
#pragma once

#include "runtimes/v8_layout.h"

/* It stands for a function's entry. */
#define V8_ENTRY_OFFSET (-1)
#define V8_NO_POSITION 0
#define V8_INLINING_SHIFT 31

struct v8_mark {
	s64 offset;
	u64 position;
	bool is_statement;
};

/* Each holds up to the next. */
typedef VECTOR(struct v8_mark) v8_marks;

/* -1 if it is not known. */
static inline s64 v8_place_in_script(u64 position)
{
	return position & 1 ? -1 : (s64)(position % BIT(V8_INLINING_SHIFT) / 2) - 1;
}

/* They count from 1. The function that the others are inlined into has 0. */
static inline u64 v8_inlining_number(u64 position)
{
	return position >> V8_INLINING_SHIFT;
}

/* Seven bits to a byte, the lowest first. */
u64 v8_read_number(struct cursor *table);
/* False if the table is damaged. */
bool v8_read_positions(const struct v8_layout *layout, struct cursor table, v8_marks *marks);
u64 v8_position_at(const v8_marks *marks, s64 offset);
