#include "base/arena.h"

#include <sys/mman.h>

struct arena_chunk {
	struct arena_chunk *next;
	size_t mapped; /* 0 when it came from the heap */
};

/* One huge page costs less than the 512 faults that it saves. */
static struct arena_chunk *map_chunk(size_t size)
{
	struct arena_chunk *chunk =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		out_of_memory();
	madvise(chunk, size, MADV_HUGEPAGE);
	chunk->mapped = size;
	return chunk;
}

void arena_extend(struct arena *arena, size_t size)
{
	size_t usual = MIN(MAX(arena->total, KIB), 2 * HUGE_PAGE);
	size_t length = MAX(usual, size + 2 * sizeof(struct arena_chunk));
	struct arena_chunk *chunk;

	if (length >= HUGE_PAGE / 4) {
		length = ROUND_UP(length, HUGE_PAGE);
		chunk = map_chunk(length);
	} else {
		chunk = allocate(1, length);
	}
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	arena->next = (char *)(chunk + 1);
	arena->left = length - sizeof(*chunk);
	arena->total += length;
}

void arena_free(struct arena *arena)
{
	for (struct arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		if (chunk->mapped)
			munmap(chunk, chunk->mapped);
		else
			free(chunk);
	}
	*arena = (struct arena){ 0 };
}

char *arena_text_part(struct arena *arena, const char *text, size_t length)
{
	return memcpy(arena_allocate(arena, length + 1), text, length);
}

char *arena_text(struct arena *arena, const char *text)
{
	return arena_text_part(arena, text, strlen(text));
}
