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

static inline size_t home_of(struct node_index index, u64 key)
{
	return hash_word(key) & index.mask;
}

static inline struct node_slot *slot_of(struct node_index index, u64 key, size_t at)
{
	while (index.slots[at & index.mask].key != key && index.slots[at & index.mask].number)
		at++;
	return &index.slots[at & index.mask];
}

void stack_tree_reserve(node_vector *nodes, struct node_index *index, size_t count)
{
	if (count + count / 2 <= index->mask)
		return;
	vector_reserve(nodes, count);
	while (count * 2 > index->mask)
		index->mask = index->mask * 2 + 1;
	free(index->slots);
	index->slots = allocate_dense(index->mask + 1, sizeof(struct node_slot));
	for (u32 i = 0; i < nodes->count; i++) {
		u64 key = key_of(nodes->items[i]);

		*slot_of(*index, key, home_of(*index, key)) = (struct node_slot){ key, i + 1 };
	}
}

/* A stack on its way down the tree. */
struct descent {
	const u32 *frame, *innermost;
	u64 key; /* of that frame's node */
	size_t home;
	u32 *result;
};

static inline void look_ahead(struct descent *descent, u32 parent, struct node_index table,
			      const u32 *numbers)
{
	descent->key = key_of((struct digest_node){ parent, numbers[*descent->frame] - 1 });
	descent->home = home_of(table, descent->key);
	__builtin_prefetch(&table.slots[descent->home]);
}

/* All the stacks go down one level in each turn. */
void stack_tree_add(node_vector *nodes, struct node_index *index, struct new_stack *stacks,
		    size_t count, const u32 *numbers)
{
	struct descent open[STACKS_AT_ONCE];
	size_t most = nodes->count;

	for (size_t i = 0; i < count; i++)
		most += stacks[i].depth;
	stack_tree_reserve(nodes, index, most);

	const struct node_index table = *index;
	for (size_t i = 0; i < count; i++) {
		open[i] = (struct descent){ stacks[i].frames + stacks[i].depth - 1,
					    stacks[i].frames, .result = &stacks[i].node };
		look_ahead(&open[i], NO_NODE, table, numbers);
	}
	while (count) {
		for (struct descent *each = open; each < open + count;) {
			struct node_slot *slot = slot_of(table, each->key, each->home);

			if (!slot->number) {
				vector_add(nodes, (struct digest_node){ (u32)(each->key >> 32),
									(u32)each->key });
				*slot = (struct node_slot){ each->key, (u32)nodes->count };
			}
			if (each->frame == each->innermost) {
				*each->result = slot->number - 1;
				*each = open[--count];
			} else {
				each->frame--;
				look_ahead(each++, slot->number - 1, table, numbers);
			}
		}
	}
}

void node_index_free(struct node_index *index)
{
	free(index->slots);
	*index = (struct node_index){ 0 };
}
