/* A jitdump file: a JIT compiler's log of the code that it has placed in memory, and when. */
#pragma once

#include "base/cursor.h"
#include "binary/symbols.h"

struct jit_load {
	u64 time, address, size;
	u64 offset; /* of the code in the dump, which is its address in the symbol table */
};

typedef VECTOR(struct jit_load) jit_load_vector;

/*
 * Adds the whole records, in stored order. The names point into the bytes. Loads whose clock is not
 * CLOCK_MONOTONIC get time 0. False if this is not a jitdump.
 */
bool jit_dump_parse(const void *bytes, size_t size, struct symbol_table *table,
		    jit_load_vector *loads);

/* Whether a mapped file's name marks it as one: jit-PID.dump. */
bool jit_dump_is_named(const char *path);
