/* Metrics: the built-in ones and the vendor's, the events that they need, and their values. */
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

/* Adds the built-in metrics whose events this machine names, unless the vendor has one of that
 * name. */
void metrics_add_built_in(struct event_sources *sources);

/* `list` names metrics and groups of them. Their events are added to the selectors. */
FALLIBLE struct error *metric_plan_add(struct metric_plan *plan, const char *list,
				       selector_vector *selectors);

/* Gives an event's count, or with `sources` the number of PMUs that count it; NAN if it is unknown.
 */
typedef double metric_input(void *context, const char *event, bool sources);

/* NAN if an event was not counted. duration_time is asked for in nanoseconds. */
double metric_value(const struct metric_plan *plan, const struct metric *metric,
		    metric_input *input, void *context);
