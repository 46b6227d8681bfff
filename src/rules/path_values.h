/*
 * What the registers and the stack hold along a path through the code, in terms of what they held
 * where the path began. A value is a root plus an offset. Two values of one root are a known
 * distance apart, and of two roots nothing is known.
 */
#pragma once

#include "base/vector.h"
#include "disasm/arch.h"
#include "disasm/lift.h"

/* The roots below this are the registers' first values, by number. */
#define ROOT_ZERO MAX_REGISTERS

struct value {
	u64 offset;
	u32 root;
};

/* A root that was read from memory: from where no store of the path is known to have written. */
struct loaded {
	struct value address;
	/* With a stride, it is any entry of a table at the address, times `scale`. */
	u8 stride, size;
	bool is_signed;
	int16_t scale;
	u32 count; /* of the entries, or 0 if that is not known */
};

/* One of size 0 marks where a register got its first value back from memory. */
struct store {
	struct value address, value;
	u32 size;
	u32 earlier; /* the path's store before this one, counted from 1 */
};

/* What the paths from one address share. A zero-filled one is empty. */
struct path_history {
	VECTOR(struct loaded) loads;
	VECTOR(struct store) stores;
	u32 unknowns;
	u64 stores_searched;
};

/* One path, before the instruction at its address. It may be copied. */
struct path {
	u64 address;
	struct value registers[MAX_REGISTERS];
	u32 last_store;
	u64 reloaded; /* the registers that were loaded, and have not changed since */
	struct action comparison; /* that the flags come from, if it is one */
	u64 bounded; /* the registers that are no greater than `bound` */
	bool memory_bounded; /* the next load is, too */
	u32 bound;
	/* The stack pointer at the last call that was passed, and at the last that must have been
	 * aligned. Before any, they are constants. */
	struct value call_stack, aligned_stack;
	bool pops; /* it has given up stack, and has taken none and made no call since */
};

static inline bool value_equal(struct value a, struct value b)
{
	return a.root == b.root && a.offset == b.offset;
}

static inline struct value value_plus(struct value value, s64 offset)
{
	return (struct value){ value.offset + (u64)offset, value.root };
}

static inline struct value first_value(u8 reg)
{
	return (struct value){ .root = reg };
}

void path_history_free(struct path_history *history);
/* NULL if the value's root is not a load. It lasts until the next load. */
const struct loaded *value_origin(const struct path_history *history, struct value value);

void path_begin(struct path *path, u64 address);
/* Does all that the instruction does but move on. */
void path_execute(struct path *path, struct path_history *history, const struct arch *arch,
		  const struct lifted *lifted);
void path_forget(struct path *path, struct path_history *history, u64 registers);
/* Learns what follows from a branch being taken or not. */
void path_decide(struct path *path, const struct arch *arch, enum condition condition, bool taken);
/* Whether the flags come from comparing the stack pointer with another register. */
bool path_compares_stack(const struct path *path, const struct arch *arch);
/* The word at an address. */
struct value path_load(const struct path *path, struct path_history *history, struct value address);

#define path_foreach_store(store, path, history)                                                   \
	for (const struct store *store =                                                           \
		     (path)->last_store ? &(history)->stores.items[(path)->last_store - 1] : NULL; \
	     (store);                                                                              \
	     (store) = (store)->earlier ? &(history)->stores.items[(store)->earlier - 1] : NULL)
