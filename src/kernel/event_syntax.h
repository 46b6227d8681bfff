/*
 * The argument of -e, for every command:
 *
 *     list  = item {"," item}
 *     item  = event | [name] "{" event {"," event} "}" [":" modifiers]
 *     event = name ["/" terms "/"] [[":"] modifiers]
 *           | "mem:" address ["/" length] [":" access] [":" modifiers]
 *
 * A name is a generic, cache, raw or tool event, a PMU, an event that some PMU names, or a
 * tracepoint as "system:name", with wildcards.
 */
#pragma once

#include "kernel/pmu.h"
#include "kernel/selector.h"
#include "kernel/vendor.h"

/* Where names are looked up. The PMUs are read when a name first needs them. */
struct event_sources {
	struct host host;
	pmu_vector pmus;
	bool pmus_read;
	const struct pmu *only_core; /* of a hybrid CPU, for events that name no PMU; or NULL */
	u32 names_parsed;
	metric_vector metrics;
	char *tracefs; /* once it has been needed */
};

const pmu_vector *event_sources_pmus(struct event_sources *sources);
FALLIBLE struct error *event_sources_tracepoints(struct event_sources *sources,
						 const char *system_pattern,
						 const char *name_pattern, text_vector *names);
void event_sources_free(struct event_sources *sources);

/* Adds the events. An error shows the text and points at the fault. */
FALLIBLE struct error *events_parse(struct event_sources *sources, const char *text,
				    selector_vector *selectors);
