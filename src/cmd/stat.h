/* The parts of the `stat` command: its settings, the choice of events, and the output. */
#pragma once

#include "cmd/events.h"
#include "count/run.h"
#include "render/stat_text.h"

struct stat_settings {
	struct run_options run;
	struct stat_style style;
	word_list events, metrics, cgroups;
	const char *each_cgroup, *control, *pre, *post, *output, *input, *cache_level, *core,
		*bpf_programs;
	int detail, repeat, log_fd, topdown_level;
	enum choice big_numbers, scale;
	bool append, no_events, topdown, no_merge, merges_cores, all_user, all_kernel, force;
	bool group, syncs, clears, summary, bare_summary, ungrouped_metrics, unshared_metrics;
	bool by_cpu, by_thread, by_core, by_cluster, by_die, by_socket, by_node;
};

/* The events of -e, -d and -M, or the default ones, each in its cgroup. */
FALLIBLE struct error *stat_choose_events(const struct stat_settings *settings, bool whole_cpus,
					  struct metric_plan *plan, selector_vector *selectors);
