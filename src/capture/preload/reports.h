/* Chooses which allocations are samples, remembers those blocks, and tells the recorder. */
#pragma once

#include "capture/preload/protocol.h"

#include <stdbool.h>
#include <stddef.h>

#define BUCKET_COUNT (1 << 16)

/* The bytes up to this thread's next sample, or 0 if that has not been drawn. */
extern __thread uint64_t bytes_left __attribute__((tls_model("initial-exec")));
/* How many sampled blocks each bucket has. It lets most calls of free() pass at once. */
extern _Atomic uint8_t bucket_loads[BUCKET_COUNT];

/* An allocation counts one byte more than it has, so that an empty one can be a sample too. */
static inline bool is_surely_unsampled(size_t size)
{
	if (__builtin_expect(size + 1 >= bytes_left, 0))
		return false;
	bytes_left -= size + 1;
	return true;
}

static inline size_t bucket_of(const void *block)
{
	return ((uintptr_t)block >> 4 ^ (uintptr_t)block >> 20) % BUCKET_COUNT;
}

static inline bool may_be_sampled(const void *block)
{
	return __builtin_expect(
		atomic_load_explicit(&bucket_loads[bucket_of(block)], memory_order_relaxed), 0);
}

typedef _Atomic(const void *) block_slot;

/* Before anything else. */
void reports_open(void);
void report_start(bool sees_malloc);
/* For an allocation that is not surely unsampled. It gives back the block, which may be NULL. */
void *report_allocation(void *block, size_t size);
/* Before the allocator gets a block back, and may give its address to another thread. NULL if it is
 * no sample. One of the next two must follow. */
block_slot *claim_block(const void *block);
void report_freed(block_slot *slot, const void *block);
void keep_block(block_slot *slot, const void *block);
