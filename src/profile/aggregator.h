/*
 * Counts samples by their context and raw addresses, and only then has each distinct address named,
 * once. Every source of samples ends here.
 */
#pragma once

#include "profile/profile.h"
#include "replay/parallelism.h"
#include "replay/wait_index.h"

struct aggregator;

/* What some needs take beyond the samples. Either may be NULL without that need. */
struct sample_aids {
	const struct parallelism *parallelism;
	const struct tracepoints *tracepoints;
	const struct wait_index *waits; /* with NEED_WAIT_CAUSES, or NULL */
};

/* The profile must have its options and its description, and no tallies. */
struct aggregator *aggregator_new(struct profile *profile, struct sample_aids aids);
/* The scene's parts must last until the end. */
void aggregator_add(struct aggregator *aggregator, const struct sample *sample,
		    const struct scene *scene);
/* Instead: all of a recording that has been indexed, on several threads. */
FALLIBLE struct error *aggregator_add_indexed(struct aggregator *aggregator,
					      struct recording *recording);
/* Fills in the profile, and frees the aggregator. */
void aggregator_finish(struct aggregator *aggregator, struct catalog *catalog);
void aggregator_free(struct aggregator *aggregator);
