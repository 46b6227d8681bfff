/*
 * The profile of `top`: samples from the rings, whose weight fades.
 *
 * A thread drains the rings. All else happens on the caller's, so that nothing is shared. Each
 * interval's samples make a profile, which is merged with what is left of the earlier ones. That
 * needs no address space, so the processes that have ended can be forgotten.
 */
#pragma once

#include "capture/capture.h"
#include "capture/remarks.h"
#include "profile/aggregator.h"

/* How often live_pump() wants to be called. */
#define LIVE_PUMP_MS 20

struct live_counts {
	u64 samples, kernel, exact;
	u64 since;
};

struct live {
	/* The caller sets these. */
	u64 delay;
	bool zero; /* each update has only the samples since the last */
	bool hide_kernel, hide_user;
	struct profile_options options;

	struct profile profile; /* as of the last update */
	struct live_counts last; /* of the time before it */
	u64 last_length;
	bool due; /* the delay has passed */
	bool ended; /* what was watched is gone, and all its samples are in */

	struct capture capture;
	struct catalog *catalog; /* the capture's */
	struct tracepoints *tracepoints;
	struct parallelism parallelism;
	struct record_counts records;
	struct remarks remarks, new_remarks;
	struct live_counts counts;
	u64 next_update, serial;
	struct profile interval, faded; /* the weights of the second are in fractions */
	struct aggregator *aggregator; /* for the first */
	struct pair_map last_values;
};

/* It describes the profile. It must stay where it is. Stop it even after an error. */
FALLIBLE struct error *live_open(struct live *live, const struct capture_options *options);
/* Once the options have been set, for which the header may be needed. */
FALLIBLE struct error *live_start(struct live *live);
void live_stop(struct live *live);
/* Takes in the samples that have arrived. */
FALLIBLE struct error *live_pump(struct live *live);
/* Replaces the profile. */
void live_update(struct live *live);

FALLIBLE struct error *live_parse_delay(struct live *live, const char *seconds);
/* perf's keys: z for `zero`, K and U for what is hidden. Others do nothing. */
void live_toggle(struct live *live, int key);
