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

static inline bool stack_region_has(const struct stack_region *region, u64 address, u64 size)
{
	u64 at = address - region->start;

	return at < region->size && region->size - at >= size;
}

/* The region that has all those bytes, or an empty one. */
static inline struct stack_region stack_memory_region(const struct stack_memory *memory,
						      u64 address, u64 size)
{
	for (size_t i = 0; i < memory->count; i++)
		if (stack_region_has(&memory->regions[i], address, size))
			return memory->regions[i];
	return (struct stack_region){ 0 };
}

/* `size` is that of a word, 4 or 8. */
static inline bool stack_memory_read(const struct stack_memory *memory, u64 address, u8 size,
				     u64 *value)
{
	struct stack_region region = stack_memory_region(memory, address, size);

	if (!region.size)
		return false;

	const u8 *bytes = region.bytes + (address - region.start);
	*value = size == sizeof(u64) ? *(const raw_u64 *)bytes : *(const raw_u32 *)bytes;
	return true;
}
