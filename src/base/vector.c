#include "base/vector.h"

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = MAX(wanted, MAX(*capacity * 2, 4));
	return items ? reallocate(items, *capacity, item_size) :
		       allocate_to_fill(*capacity, item_size);
}

void text_vector_free(text_vector *texts)
{
	vector_free_all(texts, free);
}
