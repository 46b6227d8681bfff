/* Many small allocations that never move and are freed together. A zero-filled arena is empty. */
#pragma once

#include "base/memory.h"

struct arena {
	struct arena_chunk *chunks;
	char *next;
	size_t left;
	size_t total;
};

void arena_extend(struct arena *arena, size_t size);
void arena_free(struct arena *arena);

/* Zero-filled and aligned to eight bytes. */
static inline void *arena_allocate(struct arena *arena, size_t size)
{
	size = ROUND_UP(size, 8);
	if (size >= arena->left)
		arena_extend(arena, size);
	void *block = arena->next;
	arena->next += size;
	arena->left -= size;
	return block;
}

static inline void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_allocate(arena, size);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text_part(struct arena *arena, const char *text, size_t length);
char *arena_text(struct arena *arena, const char *text);

#define ARENA_NEW(arena, type) ((type *)arena_allocate(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (count)))
