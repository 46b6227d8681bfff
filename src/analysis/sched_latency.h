/* How long tasks waited for a CPU once they could run. */
#pragma once

#include "analysis/sched_events.h"
#include "profile/filter.h"

struct latency_row {
	struct task task; /* the first of them, with its name */
	u32 task_count;
	u64 runtime, switches, delay;
	struct span worst;
	bool seen;
};

struct sched_latency {
	struct schedule schedule;
	VECTOR(struct latency_row *) rows; /* sorted, and each with at least one switch */
	struct latency_row total;
};

/* Tasks of one name share a row, unless `by_thread`. `sort` is a list of keys, or NULL. Free the
 * result even after an error. */
FALLIBLE struct error *sched_latency_read(struct sched_latency *latency,
					  struct recording *recording, const struct filter *filter,
					  const char *sort, bool by_thread);
void sched_latency_free(struct sched_latency *latency);
