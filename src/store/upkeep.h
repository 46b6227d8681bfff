/* Retention, and the figures of a store as a whole. */
#pragma once

#include "store/store.h"

struct store_figures {
	u64 first_time, last_time, intervals, samples, lost, dropped;
	u64 hosts, rows, stacks, locations, bytes;
};

FALLIBLE struct error *store_measure(struct store *store, struct store_figures *figures);

/* Removes the days that are older than `kept_days`, and the ids that only they have used. With
 * `waits`, they are gone when it returns. */
FALLIBLE struct error *store_trim(struct store *store, bool waits);
/* The same, if nobody has done it today. */
FALLIBLE struct error *store_trim_if_due(struct store *store);
