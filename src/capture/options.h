/* What to record, and how. */
#pragma once

#include "binary/binary.h"
#include "kernel/control.h"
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
	const char *cache; /* NULL to keep no copies */
	u64 cache_limit; /* see cache/limit.h */
	const char *debuginfod; /* URLs from which to cache debug files, or NULL */
	bool is_in_directory; /* see kernel_copy.h */
	bool no_build_ids, all_build_ids, no_time_span;
	bool dated_names, overwrite, unbuffered, switches_on_signal;
	u64 most_size; /* in all, or 0 */
	u64 switch_size, switch_interval;
	int most_files, zstd_level;

	u64 frequency, period; /* at most one is set */
	/* If it is set, allocations are sampled, and the selectors watch the two bells. */
	u64 alloc_interval;
	u64 most_frequency; /* that the kernel allows */
	struct stack_choice stacks;
	enum choice language_frames;
	u64 extra_fields; /* PERF_SAMPLE_* */
	u64 branch_filter; /* PERF_SAMPLE_BRANCH_*, or 0 */
	enum choice time, store_period, inherit;
	bool has_clock;
	clockid_t clock;
	bool switch_events;
	/* With either, the last selector samples context switches. */
	bool wall, off_cpu;
	const char *span; /* what the selectors with a span_role mark; or NULL */

	size_t ring_size; /* 0 to choose one */
	size_t aux_ring_size; /* the same */
	size_t snapshot_size; /* 0 for all there is */

	u64 user_registers, interrupt_registers; /* masks */
	u64 read_fields; /* PERF_FORMAT_* */
	bool user_chains_only, kernel_chains_only, no_samples, counts_by_thread;
	bool namespaces, no_bpf_events;
	bool snapshots, snapshot_at_exit; /* of a hardware trace */
	bool skips_tasks, skips_mappings, skips_cgroups; /* of those that are there before */

	struct control *control; /* or NULL */
	int priority; /* under SCHED_FIFO, or 0 */
	/* Gives it to the calling thread, which must keep up with the kernel, and to any that it
	 * starts. */
	void (*raise_priority)(int priority);
	bool no_ptrace;
	bool unhurried; /* few samples come, so the rings are looked at less often */
	/* Lets that signal end the calling thread's waits, and turns off SIGCHLD for stops. */
	void (*prepare_tracer)(int signal);
	/* Blocks SIGTSTP in the calling thread, or unblocks it. */
	void (*hold_suspension)(bool hold);
	int delay_ms; /* if it is negative, until we are told */
	bool quiet, summary_follows;
	const char *if_no_samples; /* what that means, if it is no fault; or NULL */
	bool output_to_stderr; /* the command's, even if the recording goes to a file */
	int verbosity;
};

static inline bool capture_counts_waits(const struct capture_options *options)
{
	return options->wall || options->off_cpu;
}

/* Whether uprobes stand in for the preloaded library. */
static inline bool capture_probes_heap(const struct capture_options *options)
{
	return options->alloc_interval && options->target.pids;
}

/* The selectors whose samples are stored as they are. They come first. */
static inline size_t capture_plain_events(const struct capture_options *options)
{
	size_t count = 0;

	while (count < options->selectors->count - capture_counts_waits(options) &&
	       !selector_is_helper(&options->selectors->items[count]))
		count++;
	return count;
}
