/* Sorting by a number, for lists so long that qsort() would be most of a command's time. */
#pragma once

#include "base/vector.h"

struct keyed {
	u64 key, value;
};

typedef VECTOR(struct keyed) keyed_vector;

/* Items with one key keep their order. */
void keyed_sort(keyed_vector *list);
