/* The second buffer of a ring, into which the hardware writes its trace. */
#pragma once

#include "kernel/ring.h"

struct aux_ring {
	struct perf_event_mmap_page *page;
	const u8 *bytes; /* NULL until it is mapped */
	size_t size; /* a power of two */
};

/* For snapshots the hardware goes round and round, and does not wait for us. Sets errno. */
bool aux_ring_map(struct aux_ring *trace, const struct ring *ring, int fd, size_t size,
		  bool for_snapshots);
void aux_ring_unmap(struct aux_ring *trace);
/* Both append bytes, and return the offset of the first among all that the ring has had. */
u64 aux_ring_drain(const struct aux_ring *trace, struct output *bytes);
/* The latest bytes, while the event is disabled. */
u64 aux_ring_snapshot(const struct aux_ring *trace, size_t most, struct output *bytes);
