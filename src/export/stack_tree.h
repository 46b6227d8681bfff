/* Stacks merged into a tree, in which each distinct stack is a node. */
#pragma once

#include "base/vector.h"

#define NO_NODE UINT32_MAX
#define STACKS_AT_ONCE 32
/* That a distinct stack adds. */
#define USUAL_NEW_NODES 3

/* A stack: its innermost frame, and the node of the rest, which has a lower number. */
struct digest_node {
	u32 parent, frame;
};

typedef VECTOR(struct digest_node) node_vector;

/* It finds a node by its two numbers. A zero-filled one is empty. */
struct node_index {
	struct node_slot *slots;
	size_t mask;
};

struct new_stack {
	const u32 *frames; /* innermost first */
	u32 depth;
	u32 node; /* the result */
};

/* Takes up to STACKS_AT_ONCE, so that their waits for memory overlap. `numbers` gives each of
 * their frames its number in the tree, with one added. */
void stack_tree_add(node_vector *nodes, struct node_index *index, struct new_stack *stacks,
		    size_t count, const u32 *numbers);
/* Makes room for so many nodes in all. */
void stack_tree_reserve(node_vector *nodes, struct node_index *index, size_t count);
void node_index_free(struct node_index *index);
