/* Address ranges that may nest, each with an owner. */
#pragma once

#include "base/vector.h"

struct span {
	u64 start, end;
	u64 reach; /* the highest end up to here */
	void *owner;
	u32 depth;
};

typedef VECTOR(struct span) span_vector;

/* Once all have been added. */
void spans_seal(span_vector *spans);
/* The owner of the deepest that has the address, or NULL. Of equal ones it is the first, as it is
 * the first copy of a function that the linker keeps. */
void *spans_find(const span_vector *spans, u64 address);
