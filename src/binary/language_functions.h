/*
 * The functions of interpreted and JIT-compiled languages. A frame of one is a made-up address,
 * which no process can have: a hash of the function, and a line. So stacks stay lists of addresses,
 * and a recording needs only one record for each function. Its source file is its binary.
 */
#pragma once

#include "base/hash.h"
#include "perfdata/record.h"

#define LANGUAGE_MARK 0x5ULL
#define LANGUAGE_LINES BIT(20)

struct language_function {
	u64 address; /* with line 0, which stands for an unknown line */
	u32 first_line;
	u32 stored_in; /* the recorder's: the number of the last file that it was written to */
	const char *file;
	char name[];
};

/* A zero-filled one is empty. */
struct language_functions {
	struct pair_map by_address;
};

static inline bool address_is_made_up(u64 address)
{
	return address >> 60 == LANGUAGE_MARK;
}

static inline u64 language_frame(u64 function, s64 line)
{
	return function + ((u64)line < LANGUAGE_LINES ? (u64)line : 0);
}

/* Gives its address. The name is UTF-8. The texts are copied. */
u64 language_function_add(struct language_functions *functions, const char *name, const char *file,
			  u32 first_line);
/* Adds one under the address that a file gives it, unless that is taken or is not made up. */
void language_function_restore(struct language_functions *functions, u64 address, const char *name,
			       const char *file, u32 first_line);
/* For a frame's address; NULL if there is none. */
struct language_function *language_function_at(const struct language_functions *functions,
					       u64 address);
/* Has the next sweep keep the function of a frame. It passes over other addresses. */
static inline void language_frame_keep(u64 address, struct pair_map *kept)
{
	if (address_is_made_up(address))
		pair_map_set(kept, address & -LANGUAGE_LINES, 0, 1);
}
/* Frees all but those whose address, and 0, is a key in `kept`. */
void language_functions_sweep(struct language_functions *functions, const struct pair_map *kept);

/* `id` is that of any event. */
void language_function_write(const struct language_function *function, u64 id, struct output *out);
/* Adds the function of such a record, and passes over any other. */
void language_functions_read(struct language_functions *functions, const struct record *record);
