/* What a sample says beyond its thread and its stack: the data that it touched, and its branches.
 * For the aggregator. */
#pragma once

#include "profile/naming.h"
#include "replay/parallelism.h"

#define DETAIL_NEEDS                                                                           \
	(NEED_DATA_ADDRESSES | NEED_DATA_SOURCES | NEED_WEIGHTS | NEED_PAGES | NEED_BRANCHES | \
	 NEED_BLOCKS | NEED_HISTORY | NEED_LATENCY_WEIGHT | NEED_PARALLELISM | NEED_STATES |   \
	 NEED_TRACEPOINTS | NEED_WAIT_CAUSES)

/* `sample` stands for one tally's worth of the original. Its chain lasts only for the call. */
typedef void detail_visitor(void *context, const struct sample *sample,
			    const struct detail *detail);

/* Calls visit() for the sample itself, or for each of its branches, or both. `chain` is scratch
 * space. */
void details_visit(unsigned needs, const struct parallelism *parallelism, const struct scene *scene,
		   const struct sample *sample, u64_vector *chain, detail_visitor *visit,
		   void *context);

/* One thread's payloads of tracepoints. Each distinct one is printed once, under the lock, since
 * its text may name the kernel's functions. The caller sets the first two. */
struct payloads {
	struct profile *profile;
	pthread_mutex_t *mutex;
	struct hash_index seen;
};

/* For a sample's detail. */
const struct tracepoint_payload *details_payload(struct payloads *payloads,
						 const struct tracepoints *tracepoints,
						 const struct sample *sample);

/* Returns the number of the frame of its address. */
u32 details_add_address(struct namer *namer, const struct scene *scene,
			const struct detail *detail);
/* After naming: takes the blocks out of the tallies. */
void details_finish(struct profile *profile);
