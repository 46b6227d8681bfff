/* Chooses which allocations are samples, remembers those blocks, and tells the recorder. */
#pragma once

#include "capture/preload/protocol.h"

#include <stdbool.h>
#include <stddef.h>

#define BUCKET_COUNT (1 << 16)
#define LOAD_COUNT (1 << 13)

/* The bytes up to this thread's next sample, or 0 if that has not been drawn. */
extern __thread uint64_t bytes_left __attribute__((tls_model("initial-exec")));
extern uint64_t least_certain_count;
/* How many sampled blocks each group of buckets has. It lets most calls of free() pass at once, and
 * is small enough to stay in the CPU's cache. */
extern _Atomic uint8_t bucket_loads[LOAD_COUNT];

static inline bool is_surely_unsampled(size_t size)
{
	if (__builtin_expect(size + 1 >= bytes_left || size + 1 >= least_certain_count, 0))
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
	return __builtin_expect(atomic_load_explicit(&bucket_loads[bucket_of(block) % LOAD_COUNT],
						     memory_order_relaxed),
				0);
}

typedef _Atomic(const void *) block_slot;

/* Before anything else. */
void reports_open(void);
/* For what the library itself allocates as it starts. */
void reports_pause(bool is_paused);
void report_start(bool sees_malloc);
/* For an allocation that is not surely unsampled. It gives back the block, which may be NULL. */
void *report_allocation(void *block, size_t size);
/* Before the allocator gets a block back, and may give its address to another thread. NULL if it is
 * no sample. One of the next two must follow. */
block_slot *claim_block(const void *block);
void report_freed(block_slot *slot, const void *block);
void keep_block(block_slot *slot, const void *block);
