/*
 * Two open-addressing tables. Both are empty when zero-filled, and neither removes single entries.
 *
 * A hash_index finds items that the caller stores and compares: it maps a hash to candidates.
 * A pair_map maps two words to one, for keys such as (address space, address).
 */
#pragma once

#include "base/types.h"

#include <stdlib.h>
#include <string.h>

/* The linker inlines these. In a header, xxHash would be a fifth of the time of every build. */
__attribute__((pure)) u64 hash_bytes(const void *bytes, size_t size, u64 seed);
__attribute__((const)) u64 hash_pair(u64 first, u64 second);
__attribute__((const)) u64 hash_word(u64 word);

struct hash_slot {
	u64 hash;
	void *item;
};

struct hash_index {
	struct hash_slot *slots;
	size_t mask;
	size_t count;
};

struct hash_probe {
	const struct hash_index *index;
	u64 hash;
	size_t at;
};

static inline struct hash_probe hash_probe(const struct hash_index *index, u64 hash)
{
	return (struct hash_probe){ index, hash, (size_t)hash };
}

/* The next item with the probe's hash, or NULL. */
static inline void *hash_next(struct hash_probe *probe)
{
	while (probe->index->slots) {
		const struct hash_slot *slot =
			&probe->index->slots[probe->at++ & probe->index->mask];

		if (!slot->item || slot->hash == probe->hash)
			return slot->item;
	}
	return NULL;
}

/* Before a look-up, fetch the slot; a little later, fetch the item that is likely to match. */
static inline void hash_prefetch_slot(const struct hash_index *index, u64 hash)
{
	if (index->slots)
		__builtin_prefetch(&index->slots[hash & index->mask]);
}

static inline void hash_prefetch_item(const struct hash_index *index, u64 hash, size_t size)
{
	struct hash_probe probe = hash_probe(index, hash);
	const char *item = hash_next(&probe);

	for (size_t at = 0; item && at < MIN(size, 8 * CACHE_LINE); at += CACHE_LINE)
		__builtin_prefetch(item + at);
}

void hash_index_add(struct hash_index *index, u64 hash, void *item);
void hash_index_free(struct hash_index *index);

union pair_value {
	u64 number;
	void *pointer;
	const void *constant;
};

struct pair_slot {
	u64 first, second;
	union pair_value value; /* zero in a free slot */
};

struct pair_map {
	struct pair_slot *slots;
	size_t mask;
	size_t count;
};

static inline struct pair_slot *pair_map_slot(const struct pair_map *map, u64 first, u64 second)
{
	for (size_t at = hash_pair(first, second);; at++) {
		struct pair_slot *slot = &map->slots[at & map->mask];

		if ((slot->first == first && slot->second == second) || !slot->value.number)
			return slot;
	}
}

/* The value, or zero when the key is absent. */
static inline union pair_value pair_map_get(const struct pair_map *map, u64 first, u64 second)
{
	return map->slots ? pair_map_slot(map, first, second)->value : (union pair_value){ 0 };
}

/* Adds or replaces a value, which must not be zero. */
void pair_map_set(struct pair_map *map, u64 first, u64 second, u64 number);
void pair_map_set_pointer(struct pair_map *map, u64 first, u64 second, const void *pointer);
void pair_map_free(struct pair_map *map);

#define pair_map_foreach(slot, map)                                    \
	for (struct pair_slot *slot = (map)->slots;                    \
	     (slot) && (slot) <= (map)->slots + (map)->mask; (slot)++) \
		if ((slot)->value.number)

/* A pointer as part of a key. */
#define KEY(pointer) ((u64)(uintptr_t)(pointer))
