/*
 * Follows all paths from an address, each block once, and those with the fewest calls first. A call
 * is passed only if its callee returns: what follows one that does not is some other code, with
 * some other frame. The work is bounded, for a walk and for all that it asks about callees.
 *
 *	while (walk_next(&walk)) {
 *		...walk.path is before walk.lifted...
 *		if (walk_execute(&walk) != LEAVES_NOT)
 *			...walk.path is where the function leaves...
 *	}
 */
#pragma once

#include "base/hash.h"
#include "rules/code_map.h"
#include "rules/path_values.h"

/* What the walks through one binary share. */
struct walker {
	struct code_map *map;
	const struct arch *arch;
	bool hides_tables; /* not even their index is used, so that they can check the result */
	struct pair_map callees;
	struct pair_map entries; /* for entry_walk.c */
	u64 question; /* counts them */
	s64 work_left;
	u32 depth;
	u64 cycles, shortages; /* how often a callee went unjudged, for each reason */
};

enum returning {
	RETURNS_NEVER = 1,
	RETURNS_PRESUMABLY, /* on some path, if the imported and indirect callees on it do */
	RETURNS_SURELY, /* on some path, and all that it calls on any path is of this kind */
};

enum leaving {
	LEAVES_NOT,
	LEAVES_BY_RETURN,
	LEAVES_BY_SLOT, /* a tail call through a fixed place, such as the global offset table */
	LEAVES_PERHAPS, /* a jump to who knows where: a tail call, or a switch */
};

/* A path that has made a call, and waits for the verdict on its callee. */
struct calling_path {
	struct path path;
	struct value callee;
};

struct walk {
	struct walker *walker;
	struct path_history history;
	struct path path;
	struct lifted lifted;
	bool running; /* `path` goes on */
	bool stays_within; /* it does not follow a jump to another named function */
	bool is_wary; /* it passes no call of a function that is known not to return in some place
		       */
	bool goes_far; /* it follows jumps into and out of cold parts, whose ends are known */
	bool unsteady; /* paths have met with different stack pointers */
	bool partial; /* some paths were not followed */
	bool calls_out; /* it has met a callee that does not surely return */
	bool misaligned; /* a path was given up because its calls disagree on the alignment */
	u64 start, steps;
	u64 labels; /* the last table of them that was followed */
	VECTOR(struct path) ready;
	VECTOR(struct calling_path) calling;
	size_t calls_judged;
	struct pair_map seen; /* the stack pointer at the start of each block */
};

/* Renews the allowance of work. */
void walker_begin_question(struct walker *walker);
void walker_free(struct walker *walker);
enum returning walker_judge(struct walker *walker, u64 function);

void walk_begin(struct walk *walk, struct walker *walker, u64 address);
void walk_free(struct walk *walk);
bool walk_next(struct walk *walk);
enum leaving walk_execute(struct walk *walk);

/* Where a path that leaves returns to, and the stack pointer that the caller then has. */
struct value walk_return_address(struct walk *walk);
struct value walk_caller_stack(const struct walk *walk);
/* Whether a path that leaves has undone what a function does that began where the walk did. */
bool walk_is_balanced(struct walk *walk);
