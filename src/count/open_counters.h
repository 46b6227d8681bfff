/* The open counters of one run of `stat`. */
#pragma once

#include "count/count_table.h"
#include "kernel/counter.h"

struct open_counters_options {
	const struct host *host;
	bool no_inherit, starts_at_exec, quiet;
	int verbosity;
	bool through_bpf; /* see shared_counters.h */
	int_vector bpf_programs; /* count only while these run */
};

struct open_counters {
	const struct target *target;
	selector_vector *selectors;
	struct counter *counters; /* by selector; one that is not open has no descriptors */
	struct shared_counters *shared; /* in their place; or NULL */
};

/*
 * An event that the machine lacks is marked as unsupported. A group that cannot be counted as one
 * is split if it is weak, or if the NMI watchdog is to blame. Close them even after an error.
 */
FALLIBLE struct error *counters_open(struct open_counters *opened,
				     const struct open_counters_options *options,
				     const struct target *target, selector_vector *selectors);
void counters_close(struct open_counters *opened);
void counters_enable(const struct open_counters *opened, bool enable);

/* Replaces the readings. `tool_times` gives the values of the tool events, in their order. */
void counters_read(const struct open_counters *opened, const u64 *tool_times,
		   reading_vector *readings);
