/* A function's direct callers and callees. Each counts a stack once, however often it recurses. */
#pragma once

#include "profile/selection.h"

struct neighbour {
	const struct frame *frame;
	u64 period;
};

typedef VECTOR(struct neighbour) neighbour_vector;

struct neighbours {
	u64 inclusive, own;
	neighbour_vector callers, callees; /* heaviest first */
};

/* Of the selection's first event. Replaces what was there. */
void neighbours_find(struct neighbours *neighbours, const struct selection *selection,
		     u32 function);
void neighbours_free(struct neighbours *neighbours);
