/* One run of `stat`: starts the workload, counts until something ends it, and hands over readings.
 */
#pragma once

#include "count/open_counters.h"
#include "kernel/control.h"
#include "kernel/workload.h"

struct run_options {
	struct open_counters_options counters;
	struct target_options target;
	bool is_for_programs; /* advice would get among its CSV or JSON */
	char *const *command; /* or NULL */
	bool output_to_stderr; /* the command's */
	bool all_threads; /* -a with --per-thread */
	int delay_ms; /* negative to wait for a control command */
	int interval_ms, interval_count, timeout_ms;
	struct control *control;

	/* Called once the counters are open, then after each interval, and at the end. */
	struct error *(*opened)(void *context, const struct target *target);
	struct error *(*counted)(void *context, const reading_vector *readings, u64 elapsed,
				 bool final);
	void *context;
};

/* The host's signals must be watched. `workload` tells afterwards how the command ended, and
 * whether we were interrupted. */
FALLIBLE struct error *count_run(const struct run_options *options, selector_vector *selectors,
				 struct workload *workload);
