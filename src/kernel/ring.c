#include "kernel/ring.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Zeros after the ring, so that a record of any size can be read anywhere: see ring_peek(). */
#define OVERRUN_ROOM (64 * KIB)

size_t ring_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_map(struct ring *ring, int fd, size_t size, int protection)
{
	size_t length = ring_page_size() + size;
	void *page =
		mmap(NULL, length + OVERRUN_ROOM, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return false;
	if (mmap(page, length, protection, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
		int number = errno;

		munmap(page, length + OVERRUN_ROOM);
		errno = number;
		return false;
	}
	*ring = (struct ring){ page, size, fd };
	return true;
}

bool ring_attach(struct ring *ring, int fd, size_t size)
{
	return ring->page ? !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) :
			    ring_map(ring, fd, size, PROT_READ | PROT_WRITE);
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring_page_size() + ring->size + OVERRUN_ROOM);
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
		u16 size = ((const volatile struct record *)record)->size;

		if (size < sizeof(*record) || size % sizeof(u64) || size > head - position)
			return;
		if (start + size > ring->size) {
			whole.length = 0;
			output_room(&whole, OVERRUN_ROOM);
			copy_out(ring, position, size, &whole);
			record = (const void *)output_string(&whole);
		}
		filter->append(filter->context, records, record);
		position += size;
	}
}

struct ring_stretch ring_look(const struct ring *ring)
{
	if (!ring->page)
		return (struct ring_stretch){ 0 };

	u64 tail = __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);
	/* Pairs with the kernel's barrier between writing a record and moving the head. */
	u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	return (struct ring_stretch){ tail, MIN(head, tail + ring->size) };
}

void ring_peek(const struct ring *ring, struct ring_stretch stretch, struct output *records,
	       const struct ring_filter *filter)
{
	if (stretch.tail == stretch.head)
		return;
	if (filter)
		filter_out(ring, stretch.tail, stretch.head, records, filter);
	else
		copy_out(ring, stretch.tail, stretch.head - stretch.tail, records);
}

static bool is_full(const struct ring *ring)
{
	struct ring_stretch stretch = ring_look(ring);

	return ring->page && stretch.head - stretch.tail + UINT16_MAX >= ring->size;
}

bool ring_may_have_overflowed(const struct ring *ring)
{
	return __atomic_load_n(&ring->was_full, __ATOMIC_RELAXED) || is_full(ring);
}

bool ring_claim(struct ring *ring, struct ring_stretch stretch)
{
	if (is_full(ring))
		__atomic_store_n(&ring->was_full, true, __ATOMIC_RELAXED);
	/* Our reads must be done before the kernel sees the space as free. */
	return stretch.tail != stretch.head &&
	       __atomic_compare_exchange_n(&ring->page->data_tail, &stretch.tail, stretch.head,
					   false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void ring_drain(struct ring *ring, struct output *records, const struct ring_filter *filter)
{
	struct ring_stretch stretch = ring_look(ring);

	ring_peek(ring, stretch, records, filter);
	ring_claim(ring, stretch);
}
