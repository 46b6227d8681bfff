/*
 * The argument of -e, for every command:
 *
 *     list  = item {"," item}
 *     item  = event | [name] "{" event {"," event} "}" [":" modifiers]
 *     event = name ["/" terms "/"] [[":"] modifiers]
 *
 * A name is a generic, cache or raw event, a PMU, or an event that some PMU names.
 */
#pragma once

#include "kernel/pmu.h"
#include "kernel/selector.h"

/* Where names are looked up. The PMUs are read when a name first needs them. */
struct event_sources {
	struct host host;
	pmu_vector pmus;
	bool pmus_read;
};

const pmu_vector *event_sources_pmus(struct event_sources *sources);
void event_sources_free(struct event_sources *sources);

/* Adds the events. An error shows the text and points at the fault. */
FALLIBLE struct error *events_parse(struct event_sources *sources, const char *text,
				    selector_vector *selectors);
