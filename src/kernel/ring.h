/* The buffer through which the kernel hands over one CPU's records. */
#pragma once

#include "base/output.h"
#include "perfdata/format.h"

struct ring {
	struct perf_event_mmap_page *page; /* NULL until it is mapped */
	size_t size; /* of the data, a power of two */
	int fd;
	bool was_full;
};

size_t ring_page_size(void);

/* Sets errno. */
bool ring_map(struct ring *ring, int fd, size_t size, int protection);
/* Maps the counter's buffer, or sends the counter's records to the one already mapped. Sets errno.
 */
bool ring_attach(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Appends a record, or what is wanted of it. */
struct ring_filter {
	void (*append)(void *context, struct output *records, const struct record *record);
	void *context;
};

/* Appends every record that has arrived, through the filter if there is one, and frees their space.
 */
void ring_drain(struct ring *ring, struct output *records, const struct ring_filter *filter);

/* Whether the largest record would not have fitted at some time. */
bool ring_may_have_overflowed(const struct ring *ring);

struct ring_stretch {
	u64 tail, head;
};

/*
 * The same in three steps, for threads that share a ring without a lock. If the claim fails,
 * another thread has had those records, and the kernel may have overwritten them as they were being
 * read. So the filter must bear any bytes, and what was appended must then be dropped.
 */
struct ring_stretch ring_look(const struct ring *ring);
void ring_peek(const struct ring *ring, struct ring_stretch stretch, struct output *records,
	       const struct ring_filter *filter);
bool ring_claim(struct ring *ring, struct ring_stretch stretch);
