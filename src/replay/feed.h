/* A recording as a source: its samples and other records go to a sink. */
#pragma once

#include "replay/recording.h"

/* With those that its decoder gives, if it has one and the order is that of time. Each thread has a
 * name. A second pass needs READ_TWICE. */
FALLIBLE struct error *recording_feed(struct recording *recording, bool in_time_order,
				      struct sink sink);
/* The times of the first and last samples, from the header if it has them. */
FALLIBLE struct error *recording_time_span(struct recording *recording, u64 *first, u64 *last);
