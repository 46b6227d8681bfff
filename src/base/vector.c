#include "base/vector.h"

#define LARGEST_COPIED (16 * MIB)

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t size = *capacity * item_size;

	*capacity = MAX(wanted, MAX(*capacity * 2, 4));
	if (items && (size < HUGE_PAGE / 4 || size > LARGEST_COPIED))
		return reallocate(items, *capacity, item_size);

	/* For its huge pages. */
	void *grown = allocate_to_fill(*capacity, item_size);
	if (items)
		memcpy(grown, items, size);
	free(items);
	return grown;
}

void text_vector_free(text_vector *texts)
{
	vector_free_all(texts, free);
}
