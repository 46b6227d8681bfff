/*
 * Gives deferred call chains back to their samples. A chain may be stored long after its samples,
 * if the thread has slept, or before them, from another CPU's ring. So all are gathered first.
 */
#pragma once

#include "perfdata/sample.h"

struct deferred_chains {
	struct pair_map by_cookie; /* and by thread */
	struct intern_pool pool;
	struct output records;
	u64_vector chain;
};

/* Returns the fault of a damaged record and sets *damaged, or NULL. */
const char *deferred_gather(struct deferred_chains *chains, const struct header *header,
			    const struct block *block, const struct record **damaged);
/* Points the block at a copy with whole chains, which lasts until the next call. A sample whose
 * chain never came is marked as cut. */
void deferred_complete(struct deferred_chains *chains, const struct header *header,
		       struct block *block);
void deferred_free(struct deferred_chains *chains);
