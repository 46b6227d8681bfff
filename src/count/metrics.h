/* The events that metrics need, and their values. */
#pragma once

#include "kernel/event_syntax.h"

/* A metric that was asked for, and the run of selectors that counts its events. */
struct planned_metric {
	const struct metric *metric;
	u32 first, count;
};

struct metric_plan {
	struct event_sources *sources;
	bool whole_cores; /* every thread of each core is counted */
	bool ungrouped, unshared; /* their events are in no group; no two metrics use the same */
	VECTOR(struct planned_metric) metrics;
};

/* Whether it has this name, or is in a group of this name. */
bool metric_has_name(const struct metric *metric, const char *name);
/* Whether this machine names all of its events, each on the same kinds of core. */
bool metric_is_countable(struct event_sources *sources, const struct metric *metric);

/* `list` names metrics and groups of them. Their events are added to the selectors. */
FALLIBLE struct error *metric_plan_add(struct metric_plan *plan, const char *list,
				       selector_vector *selectors);

/* Gives an event's count, or with `sources` the number of PMUs that count it; NAN if it is unknown.
 */
typedef double metric_input(void *context, const char *event, bool sources);

/* NAN if an event was not counted. duration_time is asked for in nanoseconds. */
double metric_value(const struct metric_plan *plan, const struct metric *metric,
		    metric_input *input, void *context);
