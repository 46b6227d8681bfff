/* A growable array. A zero-filled vector is empty; growing one moves its items. */
#pragma once

#include "base/memory.h"

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

NEVER_NULL void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for so many items in all. */
#define vector_reserve(vector, wanted)                                                       \
	((vector)->items = (vector)->items && (wanted) <= (vector)->capacity ?               \
				   (vector)->items :                                         \
				   vector_grow((vector)->items, &(vector)->capacity, wanted, \
					       sizeof(__typeof__(*(vector)->items))))

/* Adds an item. The value must not read the vector. */
#define vector_add(vector, ...)                       \
	(vector_reserve(vector, (vector)->count + 1), \
	 (vector)->items[(vector)->count++] = (__VA_ARGS__))

/* An item that is known to be there. */
#define vector_at(vector, index) \
	((vector)->items ? (void)0 : __builtin_unreachable(), &(vector)->items[index])

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_free(vector)                                     \
	(free((void *)(vector)->items), (vector)->items = NULL, \
	 (vector)->count = (vector)->capacity = 0)

/* Frees every item, and then the vector. */
#define vector_free_all(vector, release)      \
	do {                                  \
		vector_foreach(each_, vector) \
			release(*each_);      \
		vector_free(vector);          \
	} while (0)

#define vector_foreach(item, vector)             \
	for (__auto_type item = (vector)->items; \
	     (item) && (item) != (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                              \
	((vector)->count ? qsort((void *)(vector)->items, (vector)->count,        \
				 sizeof(__typeof__(*(vector)->items)), compare) : \
			   (void)0)

/* Drops the first items and keeps the rest in order. */
#define vector_drop_front(vector, dropped)                                               \
	((dropped) ? (void)memmove((void *)(vector)->items, (vector)->items + (dropped), \
				   ((vector)->count -= (dropped)) *                      \
					   sizeof(__typeof__(*(vector)->items))) :       \
		     (void)0)

/* The number of leading items for which the condition on `item` holds; it must hold for a prefix.
 */
#define vector_partition_point(vector, item, condition)               \
	({                                                            \
		size_t low_ = 0, high_ = (vector)->count;             \
		while (low_ < high_) {                                \
			size_t middle_ = (low_ + high_) / 2;          \
			__auto_type item = &(vector)->items[middle_]; \
			if (condition)                                \
				low_ = middle_ + 1;                   \
			else                                          \
				high_ = middle_;                      \
		}                                                     \
		low_;                                                 \
	})

/* Frees any vector: declare one with AUTO_VECTOR. */
#define AUTO_VECTOR(type) SCOPED(free_scoped) VECTOR(type)

typedef VECTOR(u64) u64_vector;
typedef VECTOR(u32) u32_vector;
typedef VECTOR(int) int_vector;
/* Owns its strings. */
typedef VECTOR(char *) text_vector;

void text_vector_free(text_vector *texts);
