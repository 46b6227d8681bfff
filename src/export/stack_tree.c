#include "export/stack_tree.h"

#include "base/hash.h"

struct node_slot {
	u64 key;
	u32 number; /* from 1 */
} __attribute__((packed));

static inline u64 key_of(struct digest_node node)
{
	return (u64)node.parent << 32 | node.frame;
}

static inline struct node_slot *slot_of(struct node_index index, u64 key, size_t at)
{
	while (index.slots[at & index.mask].key != key && index.slots[at & index.mask].number)
		at++;
	return &index.slots[at & index.mask];
}

void stack_tree_reserve(node_vector *nodes, struct node_index *index, size_t count)
{
	if (count * 2 <= index->mask)
		return;
	vector_reserve(nodes, count);
	while (count * 2 > index->mask)
		index->mask = index->mask * 2 + 1;
	free(index->slots);
	index->slots = allocate_dense(index->mask + 1, sizeof(struct node_slot));
	for (u32 i = 0; i < nodes->count; i++) {
		u64 key = key_of(nodes->items[i]);

		*slot_of(*index, key, hash_word(key)) = (struct node_slot){ key, i + 1 };
	}
}

/* All the stacks go down one level in each turn. */
void stack_tree_add(node_vector *nodes, struct node_index *index, struct new_stack *stacks,
		    size_t count, const u32 *numbers)
{
	u64 keys[STACKS_AT_ONCE];
	size_t homes[STACKS_AT_ONCE];
	struct new_stack *open[STACKS_AT_ONCE];

	for (size_t i = 0; i < count; i++) {
		stacks[i].node = NO_NODE;
		open[i] = &stacks[i];
	}
	for (u32 level = 1; count; level++) {
		stack_tree_reserve(nodes, index, nodes->count + count);

		const struct node_index table = *index;
		size_t kept = 0;

		for (size_t i = 0; i < count; i++) {
			const struct new_stack *stack = open[i];

			keys[i] = key_of((struct digest_node){
				stack->node, numbers[stack->frames[stack->depth - level]] - 1 });
			homes[i] = hash_word(keys[i]);
			__builtin_prefetch(&table.slots[homes[i] & table.mask]);
		}
		for (size_t i = 0; i < count; i++) {
			struct node_slot *slot = slot_of(table, keys[i], homes[i]);

			if (!slot->number) {
				vector_add(nodes, (struct digest_node){ (u32)(keys[i] >> 32),
									(u32)keys[i] });
				*slot = (struct node_slot){ keys[i], (u32)nodes->count };
			}
			open[i]->node = slot->number - 1;
		}
		for (size_t i = 0; i < count; i++) {
			open[kept] = open[i];
			kept += open[i]->depth > level;
		}
		count = kept;
	}
}

void node_index_free(struct node_index *index)
{
	free(index->slots);
	*index = (struct node_index){ 0 };
}
