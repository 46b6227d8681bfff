/* The source lines that a jitdump has for its code. A table that is damaged gives none. */
#pragma once

#include "binary/jit_dump.h"

struct jit_line {
	u64 distance; /* from the code's start, as it is stored */
	const char *file; /* printable */
	u32 line;
};

/* For the code at an offset, or NULL. It lasts as long as the dump. */
const struct jit_line *jit_line_at(struct jit_dump *dump, u64 offset);
