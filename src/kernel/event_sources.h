/* Where the names of events are looked up. Each source is read when a name first needs it. */
#pragma once

#include "kernel/vendor.h"

struct event_sources {
	struct host host;
	pmu_vector pmus;
	bool pmus_read;
	/* Without tables, they come from libpfm once a name has needed them. */
	enum { NAMES_OF_KERNEL, NAMES_OF_TABLES, NAMES_OF_LIBPFM } names;
	const struct pmu *only_core; /* of a hybrid CPU, for events that name no PMU; or NULL */
	u32 names_parsed;
	metric_vector metrics;
	double time_stamp_rate; /* once a metric has needed it */
	char *tracefs; /* once it has been needed */
};

const pmu_vector *event_sources_pmus(struct event_sources *sources);
/* Adds libpfm's events to the PMUs, unless they have the vendor's already. */
FALLIBLE struct error *event_sources_add_vendor_names(struct event_sources *sources);
FALLIBLE struct error *event_sources_tracepoints(struct event_sources *sources,
						 const char *system_pattern,
						 const char *name_pattern, text_vector *names);
void event_sources_free(struct event_sources *sources);
/* The error says that `user` needs it. */
FALLIBLE struct error *event_sources_uprobe(struct event_sources *sources, const char *user,
					    const struct pmu **uprobe);
