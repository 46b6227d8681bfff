/*
 * An address space at one moment: an immutable tree of mappings, with NULL for the empty one.
 *
 * Mapping something makes a new space that shares most of the old one. So every earlier state stays
 * valid, a fork copies one pointer, threads need no locks, and a pointer identifies a state.
 */
#pragma once

#include "binary/binary.h"

struct space;

struct mapping {
	u64 start, end;
	u64 offset; /* the binary's address that lies at `start` */
	struct binary *binary;
	bool executable;
	bool listed; /* it comes from /proc/PID/maps, which shows nothing that has been unmapped */
	u32 program; /* rises with each exec, which leaves the earlier mappings in the space */
};

/* The mapping replaces whatever it overlaps. */
const struct space *space_map(struct arena *arena, const struct space *space,
			      struct mapping mapping);
const struct space *space_unmap(struct arena *arena, const struct space *space, u64 start, u64 end);

/* Without the mappings of programs before `first`. Marks the binaries of the rest as KEPT_WHOLE. */
const struct space *space_copy(struct arena *arena, const struct space *space, u32 first,
			       struct pair_map *kept);

/* The highest that a mapping has. */
u32 space_program(const struct space *space);

const struct mapping *space_find(const struct space *space, u64 address);
/* The first mapping that ends after the address, or NULL. */
const struct mapping *space_next(const struct space *space, u64 address);

static inline u64 mapping_offset(const struct mapping *mapping, u64 address)
{
	return address - mapping->start + mapping->offset;
}
