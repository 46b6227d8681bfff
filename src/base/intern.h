/* Interned byte strings: equal contents give the same pointer, which lasts as long as the pool. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

struct intern_pool {
	struct arena arena;
	struct hash_index index;
};

/* The copy is aligned to eight bytes and followed by a NUL. */
const void *intern_bytes(struct intern_pool *pool, const void *bytes, size_t size);
const char *intern_text(struct intern_pool *pool, const char *text);
/* For names from a profiled program: interns text_printable(text). */
const char *intern_printable(struct intern_pool *pool, const char *text);
void intern_pool_free(struct intern_pool *pool);
