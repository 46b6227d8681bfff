/* Writes the samples of a recording of allocations, at once or long after the allocation. */
#pragma once

#include "replay/sink.h"

/* A sampled allocation. */
struct heap_block {
	u64 bytes; /* that it stands for */
	u64 tag;
	u64 number; /* in the order of allocation */
	s32 pid, tid, cpu;
	struct scene scene;
	u8 cut_cause;
	const char *remark;
	u64 ip, depth;
	u64 chain[];
};

struct heap_writer {
	const struct header *stored; /* its events are those of enum heap_event */
	struct sink next;
	struct output record;
	struct error *error;
};

/* On the heap. Its stack lacks the frames of the preloaded library. A probe's sample is taken after
 * the return from the allocator. */
struct heap_block *heap_block_from(const struct sample *sample, const struct scene *scene,
				   bool has_returned);
void heap_block_keep(struct heap_block *block, struct survivors *survivors);

void heap_write(struct heap_writer *writer, enum heap_event event, const struct heap_block *block,
		u64 time, u64 period);

typedef VECTOR(struct heap_block *) heap_block_vector;

/* For processes that will have no more samples, since a reader is first told again what each had
 * mapped at the allocation. It sorts the blocks. */
void heap_write_late(struct heap_writer *writer, enum heap_event event, heap_block_vector *blocks,
		     u64 time);
