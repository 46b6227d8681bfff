/* The text of `kmem stat`. */
#pragma once

#include "analysis/kernel_memory.h"

struct memory_listing {
	bool is_shown;
	int most_rows;
	const char *keys; /* as typed, or NULL */
};

struct kernel_memory_style {
	struct memory_listing by_caller, by_place;
	bool raw_addresses, only_live;
};

void slab_table_print(struct output *out, const struct memory_table *table,
		      const struct kernel_memory_style *style);
void page_table_print(struct output *out, const struct memory_table *table,
		      const struct kernel_memory_style *style);
