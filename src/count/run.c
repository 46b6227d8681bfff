#include "count/run.h"

#include "base/clock.h"
#include "kernel/hotplug.h"

#include <poll.h>

/* How often we look whether an attached process still runs. */
#define WATCH_INTERVAL (50 * NS_PER_MS)
#define NEVER (~0ULL)

struct run {
	const struct run_options *options;
	struct workload *workload;
	struct target target;
	struct open_counters_options opening;
	struct open_counters counters;
	reading_vector readings;
	u64 started, enable_at, next_interval, end_at;
	int intervals;
	bool stopped;
};

static void set_counting(const struct run *run, bool enable, bool announce)
{
	counters_enable(&run->counters, enable);
	if (announce && !run->options->counters.quiet)
		notice(run->options->counters.host->notices, "Events %s",
		       enable ? "enabled" : "disabled");
}

static struct error *hand_over(struct run *run, u64 now, bool final)
{
	u64 times[] = { now - run->started, run->workload->user_time, run->workload->system_time };

	counters_read(&run->counters, times, &run->readings);
	return run->options->counted(run->options->context, &run->readings, times[0], final);
}

static void obey(struct run *run)
{
	struct control *control = run->options->control;

	for (enum control_command command; (command = control_next(control));) {
		if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
			set_counting(run, command == CONTROL_ENABLE, true);
		if (command == CONTROL_SNAPSHOT)
			notice(run->options->counters.host->notices,
			       "Warning: stat has no snapshots. Use -I for counts along the way.");
		run->stopped |= command == CONTROL_STOP;
		control_acknowledge(control);
	}
}

static void wait_for_something(const struct run *run)
{
	const struct signal_watch *signals = run->options->counters.host->signals;
	struct pollfd fds[] = { { .fd = signals->stops, .events = POLLIN },
				{ .fd = signals->events, .events = POLLIN },
				{ .fd = run->options->control->commands, .events = POLLIN } };
	u64 now = clock_now(), deadline = MIN(MIN(run->enable_at, run->next_interval), run->end_at);

	if (run->target.attached && !run->options->command)
		deadline = MIN(deadline, now + WATCH_INTERVAL);
	struct timespec pause = timespec_of(deadline - MIN(now, deadline));
	ppoll(fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &pause, NULL);
}

static bool is_over(struct run *run)
{
	if (workload_take_signals(run->workload, run->options->counters.host->signals) ||
	    run->stopped || clock_now() >= run->end_at)
		return true;
	if (run->options->command)
		return workload_has_ended(run->workload);
	return run->target.attached && !target_is_alive(run->options->counters.host, &run->target);
}

static u64 after(u64 start, int milliseconds)
{
	return milliseconds > 0 ? start + (u64)milliseconds * NS_PER_MS : NEVER;
}

static struct error *count(struct run *run, bool starts_at_exec)
{
	const struct run_options *options = run->options;

	if (!starts_at_exec)
		set_counting(run, !options->delay_ms, options->delay_ms);
	run->started = clock_now();
	run->enable_at = after(run->started, options->delay_ms);
	run->end_at = after(run->started, options->timeout_ms);
	run->next_interval = after(run->started, options->interval_ms);
	if (options->command)
		TRY(workload_start(run->workload));
	while (!is_over(run)) {
		wait_for_something(run);
		obey(run);
		u64 now = clock_now();
		/* The time that counts begins after the delay. */
		if (now >= run->enable_at) {
			set_counting(run, true, true);
			run->enable_at = NEVER;
			run->started = now;
			run->next_interval = after(now, options->interval_ms);
		}
		if (now >= run->next_interval) {
			TRY(hand_over(run, now, false));
			if (++run->intervals == options->interval_count)
				return NULL;
			while (run->next_interval <= now)
				run->next_interval =
					after(run->next_interval, options->interval_ms);
		}
	}
	u64 ended = clock_now();
	counters_enable(&run->counters, false);
	workload_stop(run->workload);
	return hand_over(run, ended, true);
}

static struct error *open_and_count(struct run *run, selector_vector *selectors)
{
	const struct run_options *options = run->options;
	struct open_counters_options *counters = &run->opening;
	struct target *target = &run->target;
	SCOPED(free_scoped) cpu_census cpus = { 0 };

	if (options->command)
		TRY(workload_fork(run->workload, counters->host, options->command,
				  (struct workload_setting){ options->output_to_stderr }));
	TRY(target_resolve(counters->host, &options->target, run->workload->pid, target));
	if (!counters->quiet && !options->is_for_programs)
		target_note_children(counters->host, &options->target, target);
	if (options->all_threads)
		target_use_all_threads(counters->host, target);
	/* A thread's counter follows it from CPU to CPU. */
	if (!target->whole_cpus && !options->target.cpus) {
		target->cpus.count = 0;
		vector_add(&target->cpus, -1);
	} else {
		cpu_census_take(counters->host, &cpus);
	}
	counters->starts_at_exec = options->command && !target->attached && !target->whole_cpus &&
				   !options->all_threads && !options->delay_ms &&
				   !counters->through_bpf;
	TRY(counters_open(&run->counters, counters, target, selectors));
	while (target_catch_up(counters->host, &options->target, target)) {
		counters_close(&run->counters);
		TRY(counters_open(&run->counters, counters, target, selectors));
	}
	TRY(options->opened(options->context, target));
	TRY(count(run, counters->starts_at_exec));

	AUTO_FREE char *hotplug =
		cpu_census_check(counters->host, &cpus, target, options->target.cpus);
	if (hotplug && !counters->quiet)
		notice(counters->host->notices, "%s", hotplug);
	return NULL;
}

struct error *count_run(const struct run_options *options, selector_vector *selectors,
			struct workload *workload)
{
	struct run run = { .options = options, .workload = workload, .opening = options->counters };

	*workload = (struct workload){ 0 };

	struct error *error = open_and_count(&run, selectors);
	workload_stop(workload);
	counters_close(&run.counters);
	target_free(&run.target);
	vector_free(&run.readings);
	return error;
}
