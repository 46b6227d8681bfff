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

#include "kernel/event_sources.h"

/* Adds the events. An error shows the text and points at the fault. */
FALLIBLE struct error *events_parse(struct event_sources *sources, const char *text,
				    selector_vector *selectors);
/* The same, but libpfm is not loaded for a name that is unknown. */
FALLIBLE struct error *events_parse_known(struct event_sources *sources, const char *text,
					  selector_vector *selectors);
