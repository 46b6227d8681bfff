/* A picture of a recording of the scheduler: what each CPU ran, and the states of each task. */
#pragma once

#include "analysis/sched_states.h"

struct timechart_options {
	int width; /* in pixels */
	int least_tasks; /* 0 for none */
	text_vector chosen; /* names or ids; all if it is empty */
	const char *highlighted_name; /* or NULL */
	u64 highlighted_length; /* of a turn; or 0 */
};

struct timechart;

/* Free the chart even after an error. */
FALLIBLE struct error *timechart_read(struct recording *recording,
				      const struct timechart_options *options,
				      struct timechart **chart);
u64 timechart_length(const struct timechart *chart);
void timechart_print(struct output *out, struct timechart *chart);
void timechart_free(struct timechart **chart);
