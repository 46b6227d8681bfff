/*
 * Follows a function from its entry to one of its instructions. That tells where the frame is in
 * code that never returns, and how far a frame pointer is from the stack pointer.
 */
#pragma once

#include "rules/code_walk.h"

/* How far before an address a likely entry may be. */
#define ENTRY_REACH (64 * KIB)

struct entry_walk {
	struct walk walk;
	struct path path; /* before the instruction */
	/* Every path gets there with this stack pointer: there is no alloca(), for one. */
	bool steady;
	/* The code was seen to do something that is right only in a function that starts there. */
	bool confirmed;
	u64 reach; /* of the entry, up to ENTRY_REACH; or 0 if the code is no function */
};

/* False if the address is not reached, or if the code cannot be a function that starts at the
 * entry. The follower must be freed either way. */
bool entry_walk_run(struct entry_walk *follower, struct walker *walker, u64 entry, u64 address);
/* The same for an entry that is only likely, which must also be confirmed. What is learned of it is
 * kept, so that it is not followed again for an address that it cannot lead to. */
bool entry_walk_try(struct entry_walk *follower, struct walker *walker, u64 entry, u64 address);
void entry_walk_free(struct entry_walk *follower);
/* Where the caller's value of a register was saved, as an offset from the first stack pointer. */
bool entry_walk_find_saved(struct entry_walk *follower, const struct path *path, u8 reg,
			   s64 *offset);
/* Whether the frame pointer points at the caller's. */
bool entry_walk_is_linked(struct entry_walk *follower, const struct path *path);
