/*
 * A jitdump file: a JIT compiler's log of the code that it has placed in memory, and when. A piece
 * of code may come with its source lines and its unwind table.
 *
 * The file may still be growing, so it is taken in any number of parts. Code is known by its offset
 * in the file. A zero-filled dump is empty.
 */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/output.h"
#include "binary/symbols.h"

/* V8 and LLVM add this to the addresses of lines: the size of the ELF header that `perf inject`
 * once put before the code. */
#define JIT_LINE_SHIFT 0x40

/* The names of CPython's trampolines start so. */
#define JIT_PYTHON_PREFIX "py::"

struct jit_load {
	u64 time, address, size;
	u64 offset; /* of the code */
};

typedef VECTOR(struct jit_load) jit_load_vector;

struct jit_span {
	u64 offset, size;
};

/* It lasts as long as the dump. */
struct jit_code {
	struct symbol symbol; /* `name` is left to the binary */
	u64 address; /* at which it was first placed */
	u64 index; /* the runtime's number for it */
	struct jit_span line_table, unwinding;
	const struct jit_line *lines; /* in place of the table, once jit_lines.h has read that */
	size_t line_count;
};

struct jit_dump {
	struct output bytes; /* they move as they grow */
	/* In stored order. If their clock is not CLOCK_MONOTONIC, their times are 0. */
	jit_load_vector loads;
	u64 latest_time; /* of any record */

	size_t parsed;
	bool swap, is_timed, is_of_v8, is_damaged;
	bool has_exact_lines; /* without JIT_LINE_SHIFT */
	struct jit_code coming; /* what earlier records have said of the next code */
	VECTOR(struct jit_code *) codes;
	struct pair_map by_index;
	struct intern_pool pool; /* of the codes, and for their names and files */
};

/* Takes in the whole records among the bytes that have been added since the last call. */
void jit_dump_parse(struct jit_dump *dump);
/* Adds what a file has beyond the dump's bytes, and parses it. False, with errno, if it cannot. */
bool jit_dump_read(struct jit_dump *dump, int fd);
void jit_dump_free(struct jit_dump *dump);

static inline struct cursor jit_dump_bytes(const struct jit_dump *dump)
{
	return cursor_over(dump->bytes.data, dump->bytes.length, dump->swap);
}

struct cursor jit_dump_part(const struct jit_dump *dump, struct jit_span span);
/* NULL if the offset lies in no code. */
struct jit_code *jit_dump_code_at(const struct jit_dump *dump, u64 offset);
/* Whether the dump has other bytes for it than those that ran. */
bool jit_dump_hides_code(const struct jit_dump *dump, const struct jit_code *code);
/* The code's .eh_frame, which may be empty, and how far behind the code's start it belongs. */
struct cursor jit_dump_eh_frame(const struct jit_dump *dump, const struct jit_code *code,
				u64 *distance);

/* Whether a mapped file's name marks it as one: jit-PID.dump. */
bool jit_dump_is_named(const char *path);
