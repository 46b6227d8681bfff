#include "kernel/aux_ring.h"

#include <sys/mman.h>

bool aux_ring_map(struct aux_ring *trace, const struct ring *ring, int fd, size_t size,
		  bool for_snapshots)
{
	ring->page->aux_offset = ring_page_size() + ring->size;
	ring->page->aux_size = size;
	void *bytes = mmap(NULL, size, for_snapshots ? PROT_READ : PROT_READ | PROT_WRITE,
			   MAP_SHARED, fd, (off_t)ring->page->aux_offset);
	if (bytes != MAP_FAILED)
		*trace = (struct aux_ring){ ring->page, bytes, size };
	return bytes != MAP_FAILED;
}

void aux_ring_unmap(struct aux_ring *trace)
{
	if (trace->bytes)
		munmap((void *)trace->bytes, trace->size);
	trace->bytes = NULL;
}

static u64 copy_before(const struct aux_ring *trace, u64 head, size_t size, struct output *bytes)
{
	size_t start = (head - size) & (trace->size - 1), first = MIN(size, trace->size - start);

	output_bytes(bytes, trace->bytes + start, first);
	output_bytes(bytes, trace->bytes, size - first);
	return head - size;
}

u64 aux_ring_drain(const struct aux_ring *trace, struct output *bytes)
{
	/* These pair with the kernel's barriers, as those of the first buffer do. */
	u64 head = __atomic_load_n(&trace->page->aux_head, __ATOMIC_ACQUIRE);
	u64 offset =
		copy_before(trace, head, MIN(head - trace->page->aux_tail, trace->size), bytes);

	__atomic_store_n(&trace->page->aux_tail, head, __ATOMIC_RELEASE);
	return offset;
}

/* The head then gives only the place in the buffer, which was zeros to begin with. */
u64 aux_ring_snapshot(const struct aux_ring *trace, size_t most, struct output *bytes)
{
	u64 head = __atomic_load_n(&trace->page->aux_head, __ATOMIC_ACQUIRE) & (trace->size - 1);
	bool wrapped = false;

	for (size_t at = trace->size; !wrapped && at-- > head;)
		wrapped = trace->bytes[at];
	head += wrapped ? trace->size : 0;
	return copy_before(trace, head, MIN(MIN(head, trace->size), most), bytes);
}
