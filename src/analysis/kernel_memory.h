/* Who takes the kernel's slab objects and pages, from the tracepoints kmem:*. */
#pragma once

#include "profile/filter.h"

#define PAGE_ORDERS 11

/* As Linux numbers them since 4.4. */
enum page_mobility {
	PAGES_UNMOVABLE,
	PAGES_MOVABLE,
	PAGES_RECLAIMABLE,
	PAGES_RESERVED,
	PAGES_OTHER,
	PAGE_MOBILITIES
};

enum memory_key {
	MEMORY_PLACE,
	MEMORY_CALLER,
	MEMORY_BYTES,
	MEMORY_HITS,
	MEMORY_PING_PONG,
	MEMORY_WASTE,
	MEMORY_ORDER,
	MEMORY_MOBILITY,
	MEMORY_FLAGS,
	MEMORY_KEYS
};

struct memory_row {
	u64 place; /* an object's address, or a page's number */
	u64 caller;
	const char *caller_name; /* or NULL */
	u64 caller_offset;
	u64 hits, bytes, wanted_bytes, ping_pongs;
	u64 order, mobility, flags; /* of pages */
};

typedef VECTOR(struct memory_row) memory_row_vector;

struct memory_total {
	u64 count, bytes;
};

struct memory_table {
	memory_row_vector by_caller, by_place;
	struct memory_total allocated, freed;
	struct memory_total only_freed, failed; /* pages */
	u64 wanted_bytes, from_other_nodes; /* slab objects */
	u64 by_order[PAGE_ORDERS][PAGE_MOBILITIES];
	VECTOR(struct {
		u64 value;
		char *names;
	}) flags; /* in rising order */
};

struct kernel_memory_options {
	const struct filter *filter;
	bool slabs, pages, only_live;
};

/* The names last as long as the recording. Free the tables even after an error. */
FALLIBLE struct error *kernel_memory_read(struct recording *recording,
					  const struct kernel_memory_options *options,
					  struct memory_table *slabs, struct memory_table *pages);
/* The highest first. `keys` are those of enum memory_key. */
void memory_rows_sort(memory_row_vector *rows, const int_vector *keys);
void memory_table_free(struct memory_table *table);

static inline double wasted_percent(u64 bytes, u64 wanted)
{
	return bytes ? 100.0 - 100.0 * (double)wanted / (double)bytes : 0;
}
