/* Lists and removes the entries of the build-id cache. */
#pragma once

#include "base/vector.h"
#include "cache/store.h"

struct cache_entry {
	struct build_id id;
	char *name; /* the binary's path, or a name such as [vdso] */
	u64 size;
	u64 last_used;
	bool is_evictable;
};

typedef VECTOR(struct cache_entry) cache_entry_vector;

/* In the order of their build ids. */
void cache_list(const char *directory, cache_entry_vector *entries);
void cache_entries_free(cache_entry_vector *entries);

FALLIBLE struct error *cache_remove(const char *directory, const struct cache_entry *entry);
