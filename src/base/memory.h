/* Heap allocation that cannot fail: running out of memory is fatal(). */
#pragma once

#include "base/types.h"

#include <stdlib.h>
#include <string.h>

#define NEVER_NULL __attribute__((returns_nonnull))
#define HUGE_PAGE (2 * MIB)

/* Zero-filled. */
NEVER_NULL void *allocate(size_t count, size_t size);
/* For a table that is used all over: one huge page costs less than the faults that it saves. Only
 * the second is zero-filled. */
NEVER_NULL void *allocate_to_fill(size_t count, size_t size);
NEVER_NULL void *allocate_dense(size_t count, size_t size);
NEVER_NULL void *reallocate(void *block, size_t count, size_t size);
NEVER_NULL void *copy_bytes(const void *bytes, size_t size);
NEVER_NULL char *copy_text(const char *text);
NEVER_NULL char *copy_text_part(const char *text, size_t length);
NEVER_NULL PRINTF(1, 2) char *format_text(const char *format, ...);
_Noreturn void out_of_memory(void);

#define NEW(type) ((type *)allocate(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate(count, sizeof(type)))

void free_scoped(void *pointer_to_pointer);
#define AUTO_FREE SCOPED(free_scoped)
