/* What to record, and how. */
#pragma once

#include "binary/binary.h"
#include "kernel/event_syntax.h"
#include "kernel/target.h"

struct capture_options {
	struct event_sources *sources;
	selector_vector *selectors;
	struct target_options target;
	char *const *command; /* or NULL */
	char *const *argv; /* our own, for the header */

	const char *output; /* NULL if nothing is written */
	const struct binary_settings *names; /* for a sink that resolves addresses, or NULL */
	int zstd_level;
	const char *cache; /* NULL to keep no copies */
	u64 cache_limit; /* in bytes, or 0 */
	const char *debuginfod; /* URLs from which to cache debug files, or NULL */
	bool no_build_ids;

	u64 frequency, period; /* at most one is set */
	u64 most_frequency; /* that the kernel allows */
	struct stack_choice stacks;
	u64 extra_fields; /* PERF_SAMPLE_* */
	u64 branch_filter; /* PERF_SAMPLE_BRANCH_*, or 0 */
	enum choice time, store_period, inherit;
	bool has_clock;
	clockid_t clock;
	bool switch_events;
	/* With either, the last selector samples context switches. */
	bool wall, off_cpu;

	size_t ring_size; /* 0 to choose one */
	int delay_ms;
	bool quiet;
	int verbosity;
};

static inline bool capture_counts_waits(const struct capture_options *options)
{
	return options->wall || options->off_cpu;
}
