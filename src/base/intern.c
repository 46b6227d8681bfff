#include "base/intern.h"

#include "base/text.h"

struct interned {
	u64 size;
	char bytes[];
};

const void *intern_bytes(struct intern_pool *pool, const void *bytes, size_t size)
{
	u64 hash = hash_bytes(bytes, size, 0);
	struct hash_probe probe = hash_probe(&pool->index, hash);
	struct interned *entry;

	while ((entry = hash_next(&probe)))
		if (entry->size == size && !memcmp(entry->bytes, bytes, size))
			return entry->bytes;
	entry = arena_allocate(&pool->arena, sizeof(*entry) + size + 1);
	entry->size = size;
	hash_index_add(&pool->index, hash, entry);
	return memcpy(entry->bytes, bytes, size);
}

const char *intern_text(struct intern_pool *pool, const char *text)
{
	return intern_bytes(pool, text, strlen(text));
}

const char *intern_printable(struct intern_pool *pool, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	return intern_text(pool, safe);
}

void intern_pool_free(struct intern_pool *pool)
{
	arena_free(&pool->arena);
	hash_index_free(&pool->index);
}
