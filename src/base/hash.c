#include "base/hash.h"

#include "base/memory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_SIZE 16

static void place(struct hash_index *index, struct hash_slot slot)
{
	size_t at = slot.hash;

	while (index->slots[at & index->mask].item)
		at++;
	index->slots[at & index->mask] = slot;
}

void hash_index_add(struct hash_index *index, u64 hash, void *item)
{
	if (++index->count * 2 > index->mask) {
		struct hash_index old = *index;

		index->mask = old.slots ? old.mask * 2 + 1 : FIRST_SIZE - 1;
		index->slots = allocate_dense(index->mask + 1, sizeof(struct hash_slot));
		for (size_t at = 0; old.slots && at <= old.mask; at++)
			if (old.slots[at].item)
				place(index, old.slots[at]);
		free(old.slots);
	}
	place(index, (struct hash_slot){ hash, item });
}

void hash_index_free(struct hash_index *index)
{
	free(index->slots);
	*index = (struct hash_index){ 0 };
}

static void store(struct pair_map *map, struct pair_slot entry)
{
	if (map->count * 2 >= map->mask) {
		struct pair_map old = *map;

		map->mask = old.slots ? old.mask * 2 + 1 : FIRST_SIZE - 1;
		map->slots = allocate_dense(map->mask + 1, sizeof(struct pair_slot));
		pair_map_foreach(slot, &old)
			*pair_map_slot(map, slot->first, slot->second) = *slot;
		free(old.slots);
	}
	struct pair_slot *slot = pair_map_slot(map, entry.first, entry.second);
	map->count += !slot->value.number;
	*slot = entry;
}

void pair_map_set(struct pair_map *map, u64 first, u64 second, u64 number)
{
	store(map, (struct pair_slot){ first, second, { .number = number } });
}

void pair_map_set_pointer(struct pair_map *map, u64 first, u64 second, const void *pointer)
{
	struct pair_slot entry = { first, second, { 0 } };

	entry.value.constant = pointer;
	store(map, entry);
}

void pair_map_free(struct pair_map *map)
{
	free(map->slots);
	*map = (struct pair_map){ 0 };
}

u64 hash_bytes(const void *bytes, size_t size, u64 seed)
{
	return XXH3_64bits(bytes, size) ^ seed;
}

__attribute__((flatten)) u64 hash_pair(u64 first, u64 second)
{
	u64 words[2] = { first, second };

	return XXH3_64bits(words, sizeof(words));
}

u64 hash_word(u64 word)
{
	return XXH3_64bits(&word, sizeof(word));
}
