/* The parts of a thread's memory that are known as they were at one instant. */
#pragma once

#include "base/cursor.h"

struct stack_region {
	u64 start, size;
	const u8 *bytes;
};

/* There are several regions where a stack has holes, or leads to another stack. */
struct stack_memory {
	const struct stack_region *regions;
	size_t count;
};

/* `size` is that of a word, 4 or 8. */
static inline bool stack_memory_read(const struct stack_memory *memory, u64 address, u8 size,
				     u64 *value)
{
	for (size_t i = 0; i < memory->count; i++) {
		const struct stack_region *region = &memory->regions[i];
		u64 at = address - region->start;

		if (at < region->size && region->size - at >= size) {
			*value = size == sizeof(u64) ? *(const raw_u64 *)(region->bytes + at) :
						       *(const raw_u32 *)(region->bytes + at);
			return true;
		}
	}
	return false;
}
