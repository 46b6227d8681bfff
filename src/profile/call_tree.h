/*
 * A row's stacks as a tree. It is built from the top by splitting the stacks at each fork, and a
 * branch that is too light to be shown is never opened, so the work follows what is printed.
 */
#pragma once

#include "profile/table.h"

/* A run of frames that all its stacks share. The root has none. */
struct call_node {
	const u32 *frames; /* read them with call_node_frame() */
	u32 length;
	u32 child_count;
	struct call_node *children; /* heaviest first */
	u64 period, samples; /* of all its stacks */
	u64 own_period, own_samples; /* of those that end with it */
};

/* What tells the branches of a tree apart. */
enum branch_key { BRANCH_BY_FUNCTION, BRANCH_BY_ADDRESS, BRANCH_BY_LINE };

struct call_tree {
	const struct profile *profile;
	struct call_node root;
	int step; /* from one frame of a node to the next */
	u64 least; /* lighter nodes are left out */
	double least_share; /* so are those with less than this part of their siblings' weight */
	enum branch_key key; /* it must stay the same until the tree is freed */
	bool with_chainless; /* a sample without a chain counts as a stack of its own address */

	/* Scratch space that serves one tree of a profile after another. A zero-filled tree is
	 * ready for use. */
	struct arena nodes;
	u32 *own_keys; /* by frame, unless the key is the function */
	u32 *branch_of; /* by key */
	VECTOR(struct call_path) paths, spare;
	VECTOR(struct call_branch) branches;
};

/* Replaces the tree with that of the row. Set `least` or `least_share` first. */
void call_tree_build(struct call_tree *tree, const struct table *table, const struct row *row);
/* The same for any stacks, read from the outermost frame in if `backwards`. */
void call_tree_grow(struct call_tree *tree, const struct profile *profile,
		    const struct passage *passages, u32 count, bool backwards);
void call_tree_free(struct call_tree *tree);

static inline const struct frame *call_node_frame(const struct call_tree *tree,
						  const struct call_node *node, u32 index)
{
	return &tree->profile->frames.items[node->frames[(s64)index * tree->step]];
}
