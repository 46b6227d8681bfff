#include "kernel/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

size_t ring_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_attach(struct ring *ring, int fd, size_t size)
{
	if (ring->page)
		return !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd);

	void *page = mmap(NULL, ring_page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return false;
	*ring = (struct ring){ page, size, fd };
	return true;
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring_page_size() + ring->size);
	ring->page = NULL;
}

static void copy_out(const struct ring *ring, u64 position, size_t size, struct output *records)
{
	const u8 *data = (const u8 *)ring->page + ring_page_size();
	size_t start = position & (ring->size - 1), first = MIN(size, ring->size - start);

	output_bytes(records, data + start, first);
	output_bytes(records, data, size - first);
}

static void filter_out(const struct ring *ring, u64 position, u64 head, struct output *records,
		       const struct ring_filter *filter)
{
	const u8 *data = (const u8 *)ring->page + ring_page_size();
	AUTO_OUTPUT struct output whole = { 0 };

	while (position < head) {
		size_t start = position & (ring->size - 1);
		const struct record *record = (const void *)(data + start);

		if (start + record->size > ring->size) {
			whole.length = 0;
			copy_out(ring, position, record->size, &whole);
			record = (const void *)output_string(&whole);
		}
		filter->append(filter->context, records, record);
		position += record->size;
	}
}

void ring_drain(struct ring *ring, struct output *records, const struct ring_filter *filter)
{
	if (!ring->page)
		return;
	/* Pairs with the kernel's barrier between writing a record and moving the head. */
	u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	if (filter)
		filter_out(ring, ring->page->data_tail, head, records, filter);
	else
		copy_out(ring, ring->page->data_tail, head - ring->page->data_tail, records);
	/* Our reads must be done before the kernel sees the space as free. */
	__atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
}
