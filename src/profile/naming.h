/*
 * Gives a profile its frames. Each distinct address is added once, all are resolved together, and
 * the stacks then gain the functions that are inlined.
 */
#pragma once

#include "profile/builder.h"
#include "profile/symbolizer.h"

enum address_role {
	ADDRESS_IN_CHAIN,
	ADDRESS_AFTER_CALL, /* in a chain too; its line is that of the byte before */
	ADDRESS_SAMPLED,
	ADDRESS_SAMPLED_LATE, /* only where that makes a difference */
};

struct namer {
	struct profile_builder builder;
	struct catalog *catalog;
	unsigned wanted; /* of the symbolizer */
	VECTOR(struct named_address) addresses;
	struct pair_map dsos, runtimes; /* by binary */
};

void namer_begin(struct namer *namer, struct profile *profile, struct catalog *catalog);
/* Returns the number of its frame. */
u32 namer_add(struct namer *namer, const struct scene *scene, u8 cpumode, u64 address,
	      enum address_role role);
/* The same for a place whose sites may be resolved already, and be nobody's. */
u32 namer_add_place(struct namer *namer, struct code_place place, enum address_role role);
/* Call it once every tally has its context, and a stack of such numbers. It frees the namer. */
void namer_finish(struct namer *namer);

/* Gives the frames what NEED_LINES would have. */
void profile_add_lines(struct profile *profile, struct catalog *catalog);

/* Without it, ADDRESS_AFTER_CALL makes no difference. */
static inline bool namer_looks_at_sources(const struct namer *namer)
{
	return namer->wanted || namer->builder.profile->options.needs & NEED_LINES_LATER;
}
