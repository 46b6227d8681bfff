/*
 * `stat --bpf-counters` and `--bpf-prog`. Each event has one counter on each CPU, however many
 * threads, cgroups and runs of sear want it, and BPF programs share its counts out. So the events
 * need not take turns on the PMU. The counters lie in a BPF map, which other runs find by its name,
 * and which goes with the last of them.
 */
#pragma once

#include "count/open_counters.h"

/* Close them even after an error. */
FALLIBLE struct error *shared_counters_open(const struct open_counters_options *options,
					    const struct target *target, selector_vector *selectors,
					    struct shared_counters **shared);
void shared_counters_close(struct shared_counters *shared);
void shared_counters_enable(struct shared_counters *shared, bool enable);
/* Brings the accounts up to date, for the next. */
void shared_counters_settle(const struct shared_counters *shared);
/* Adds the readings of one selector. */
void shared_counters_read(const struct shared_counters *shared, u32 event,
			  reading_vector *readings);
