/* Tallies as the aggregator counts them, with addresses and address spaces in place of frames. */
#pragma once

#include "profile/naming.h"

/* Interned, so it has no padding. */
struct raw_context {
	struct context labels; /* its names are still the machine's */
	struct scene scene; /* without names */
	const struct context *own; /* the profile's, once counting is over */
};

/* Gives the profile's tallies their contexts and frames, on several threads. Reading the binaries
 * leaves some idle, so `beside`, which may be NULL, runs meanwhile. */
void raw_tallies_name(struct profile *profile, struct catalog *catalog,
		      void (*beside)(void *context), void *context);
