/* The text of `sched latency`, `sched timehist` and `sched map`, each in a file of its own. */
#pragma once

#include "analysis/sched_events.h"
#include "profile/filter.h"

struct sched_options {
	const struct filter *filter;
	const char *sort; /* latency */
	bool by_thread;
	bool summary, only_summary, wakeups, migrations, next, state, visual; /* timehist */
	u32 max_stack;
	bool compact; /* map */
};

typedef struct error *sched_printer(struct output *out, struct recording *recording,
				    const struct sched_options *options);

FALLIBLE sched_printer sched_print_latency, sched_print_history, sched_print_map;
