/* The open counters of one run of `stat`. */
#pragma once

#include "count/sheet.h"
#include "kernel/counter.h"

struct meter_options {
	const struct host *host;
	bool no_inherit, starts_at_exec, quiet;
	int verbosity;
};

struct meter {
	const struct target *target;
	selector_vector *selectors;
	struct counter *counters; /* by selector; one that is not open has no descriptors */
};

/*
 * An event that the machine lacks is marked as unsupported. A group that cannot be counted as one
 * is split if it is weak, or if the NMI watchdog is to blame. Close the meter even after an error.
 */
FALLIBLE struct error *meter_open(struct meter *meter, const struct meter_options *options,
				  const struct target *target, selector_vector *selectors);
void meter_close(struct meter *meter);
void meter_enable(const struct meter *meter, bool enable);

/* Replaces the readings. `tool_times` gives the values of the tool events, in their order. */
void meter_read(const struct meter *meter, const u64 *tool_times, reading_vector *readings);
