/* The cycles that branch records give to each stretch of code between two taken branches. */
#pragma once

#include "profile/profile.h"

#define NEEDS_FOR_BLOCK_CYCLES (NEED_BLOCKS | NEED_LINES)

/* Its texts are the profile's. */
struct block_cycles {
	const struct frame *first, *last;
	u64 cycles, runs;
};

typedef VECTOR(struct block_cycles) block_cycles_vector;

/* Those that lie within one function, the costliest first. It is an error if there are none. */
FALLIBLE struct error *block_cycles_find(const struct profile *profile, u32 event,
					 block_cycles_vector *blocks);
/* Whether two profiles' blocks have the same place in functions of one name. */
bool block_cycles_match(const struct block_cycles *one, const struct block_cycles *other);
u64 block_cycles_hash(const struct block_cycles *block);

static inline u64 block_mean_cycles(const struct block_cycles *block)
{
	return block->cycles / block->runs;
}
