#include "capture/capture.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/language_frames.h"
#include "capture/plan.h"
#include "capture/stand_ins.h"
#include "kernel/describe.h"
#include "kernel/initial_records.h"
#include "kernel/privilege.h"
#include "kernel/tracee.h"
#include "perfdata/sample.h"

#include <poll.h>
#include <unistd.h>

/* A record reaches the file after two more rounds and a flush, which must stay well within a
 * second. */
#define ROUND_INTERVAL (100 * NS_PER_MS)
#define UNWINDING_INTERVAL (20 * NS_PER_MS)
#define UNHURRIED_INTERVAL (50 * NS_PER_MS)
/* By then a new program's samples have shown whether they need rounds that short. */
#define SETTLING_TIME (500 * NS_PER_MS)
/* A deep stack is cut until it has a guard, which takes three rounds. So rounds are short while
 * guards are being set, and at first, when a few samples are much of the profile. */
#define GUARDING_INTERVAL (2 * NS_PER_MS)
#define SHORTEST_INTERVAL (200 * NS_PER_US)
#define ROUNDS_IN_RECORDING 512
/* After a task record, more usually follow; they are left to gather for this long. */
#define TASK_PAUSE NS_PER_MS
/* At the agent's usual rate, a process that is gone by then has had no sample of its own timer.
 * Such pauses go on for a while, since tasks that come in bursts would else cost a wake-up more
 * each. */
#define UNHURRIED_TASK_PAUSE (40 * NS_PER_MS)
#define UNHURRIED_PAUSING (200 * NS_PER_MS)
/* Asking whether the target still lives costs more than a round. */
#define LIFE_INTERVAL (50 * NS_PER_MS)
/* A runtime that is running already has to be looked at before its first sample. */
#define LONGEST_HEAD_START (2 * NS_PER_SECOND)

/* This cannot wait for another thread: a parent is about to reap each of them. */
static void note_last_users(struct capture *capture, const struct block *tasks)
{
	block_foreach(record, tasks) {
		const struct task_record *task = (const void *)record;

		if (record->type == PERF_RECORD_EXIT && task->pid == task->tid)
			open_binaries_note_user(capture->held, task->pid);
	}
}

static void pass_on_samples(void *context, struct output *records)
{
	struct capture *capture = context;

	if (capture->blocked)
		blocked_stacks_see(capture->blocked, records);
	thread_stops_take_out(capture->stops, records);
	pipeline_put_samples(capture->pipeline, records);
}

static void drain(struct capture *capture, bool *had_tasks)
{
	size_t start = capture->records.length;

	output_room(&capture->records, 1);
	if (capture->heap_library)
		heap_library_before_drain(capture->heap_library);
	ring_set_drain(&capture->sampler.tasks, &capture->records);
	*had_tasks = capture->records.length > start;
	if (*had_tasks)
		capture->prompt_until = MAX(capture->prompt_until, clock_now() + SETTLING_TIME);

	size_t task_size = capture->records.length;
	if (relief_has_begun(capture->relief))
		relief_collect(capture->relief, pass_on_samples, capture);
	else if (capture->intake)
		sample_intake_drain(capture->intake, &capture->records);
	else
		ring_set_drain(&capture->sampler.samples, &capture->records);
	if (capture->options->wall)
		sample_intake_drain_lossy(capture->intake, &capture->sampler.wakes,
					  &capture->records);
	if (capture->heap_library)
		heap_library_after_drain(capture->heap_library, capture->sampler.ring_size);
	aux_intake_drain(&capture->aux, capture->sampling);
	if (capture->blocked)
		blocked_stacks_look(capture->blocked, &capture->records,
				    open_binaries_budget(capture->held));

	struct block tasks = { (const u8 *)capture->records.data + start, task_size - start };
	relief_see_tasks(capture->relief, &tasks);
	note_last_users(capture, &tasks);
	thread_stops_look(capture->stops, &capture->records);
	pipeline_put(capture->pipeline, &capture->records, task_size);
	if (!relief_has_begun(capture->relief))
		thinning_see_backlog(&capture->thinning, pipeline_backlog(capture->pipeline));
}

static bool samples_kernel(const struct perf_event_attr *attr)
{
	return !attr->exclude_kernel;
}

static void make_initial_records(struct capture *capture)
{
	struct initial_records initial = { capture->host, capture->header.events.items[0],
					   &capture->records, capture->options->skips_mappings };

	if (header_any(&capture->header, samples_kernel)) {
		if (initial_records_kernel(&initial)) {
			open_binaries_store_kernel(capture->held);
		} else if (!capture->options->quiet) {
			notice(capture->host->notices,
			       "Note: the kernel's addresses are hidden, so its "
			       "samples will have no names. %s.",
			       privilege_for_kernel_addresses(capture->host));
		}
	}
	if (!capture->target.attached && !capture->target.whole_cpus)
		initial_records_name(&initial, capture->workload.pid, capture->workload.pid,
				     WORKLOAD_WAITING_NAME);
	else if (!capture->options->skips_tasks)
		initial_records_target(&initial, &capture->target);
	if (initial.event->attr.cgroup && !capture->options->skips_cgroups)
		initial_records_cgroups(&initial);
	if (capture->blocked)
		stand_ins_name(&capture->header, &capture->records);
	record_end(&capture->records, record_begin(&capture->records, RECORD_FINISHED_INIT, 0));
}

static void start_sampling(struct capture *capture)
{
	capture->enable_at = 0;
	capture->sampling = true;
	capture->began = clock_now();
	if (capture->options->delay_ms || !capture->sampler.tracker.attr.enable_on_exec)
		ring_set_enable(&capture->sampler.samples, true);
	relief_enable(capture->relief, true);
	thread_stops_enable(capture->stops, true);
	if (capture->blocked)
		blocked_stacks_start(capture->blocked, &capture->target, &capture->records);
}

static void set_sampling(struct capture *capture, bool enable)
{
	capture->enable_at = 0;
	capture->sampling = enable;
	capture->began = clock_now();
	ring_set_enable(&capture->sampler.samples, enable);
	relief_enable(capture->relief, enable);
	thread_stops_enable(capture->stops, enable);
	if (!capture->options->quiet)
		notice(capture->host->notices, "Events %s", enable ? "enabled" : "disabled");
}

static void take_snapshot(struct capture *capture)
{
	aux_intake_snapshot(&capture->aux, capture->sampling);
	capture->wants_switch |= capture->options->switches_on_signal;
}

static void obey(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct control *control = options->control;

	if (capture->workload.nudged && (options->snapshots || options->switches_on_signal))
		take_snapshot(capture);
	else if (capture->workload.nudged && !options->quiet)
		notice(capture->host->notices,
		       "Note: SIGUSR2 does nothing without --switch-output=signal or --snapshot. "
		       "Send SIGINT to stop.");
	capture->workload.nudged = false;
	for (enum control_command command; control && (command = control_next(control));) {
		if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
			set_sampling(capture, command == CONTROL_ENABLE);
		else if (command == CONTROL_SNAPSHOT)
			take_snapshot(capture);
		capture->told_to_stop |= command == CONTROL_STOP;
		control_acknowledge(control);
	}
}

/* At the usual rate, waking for short rounds costs more than unwinding does. */
static bool can_unwind_late(const struct capture *capture, u64 now)
{
	const struct capture_options *options = capture->options;

	return now >= capture->prompt_until && pipeline_can_wait(capture->pipeline) &&
	       !pipeline_wants_rounds(capture->pipeline) && !plan_needs_guards(options) &&
	       !options->names && !options->alloc_interval && !options->unbuffered &&
	       !sample_intake_has_seen_guess(capture->intake);
}

static u64 round_interval(const struct capture *capture, u64 now)
{
	if (!plan_uses(capture->options, STACKS_UNWIND) || can_unwind_late(capture, now))
		return ROUND_INTERVAL;
	if (capture->options->unhurried && !pipeline_wants_rounds(capture->pipeline))
		return UNHURRIED_INTERVAL;
	if (!capture->sampling || !plan_needs_guards(capture->options))
		return pipeline_wants_rounds(capture->pipeline) ? GUARDING_INTERVAL :
								  UNWINDING_INTERVAL;
	return MIN(MAX((now - capture->began) / ROUNDS_IN_RECORDING, SHORTEST_INTERVAL),
		   pipeline_wants_rounds(capture->pipeline) ? GUARDING_INTERVAL :
							      UNWINDING_INTERVAL);
}

static void wait_for_records(struct capture *capture, bool pause_tasks)
{
	struct ring_set *sets[] = { &capture->sampler.samples, &capture->sampler.tasks };
	const struct signal_watch *signals = capture->host->signals;
	AUTO_VECTOR(struct pollfd) fds = { 0 };
	u64 now = clock_now(), timeout = round_interval(capture, now);
	size_t first_set = relief_has_begun(capture->relief), set_count = pause_tasks ? 1 : 2,
	       at = 0;

	if (thread_stops_are_in_a_hurry(capture->stops))
		timeout = MIN(timeout, TASK_PAUSE);
	else if (pause_tasks)
		timeout = MIN(timeout,
			      capture->options->unhurried ? UNHURRIED_TASK_PAUSE : TASK_PAUSE);
	if (capture->enable_at)
		timeout = MIN(timeout, capture->enable_at - MIN(now, capture->enable_at));
	for (size_t set = first_set; set < set_count; set++)
		for (size_t ring = 0; ring < ring_set_size(sets[set]); ring++)
			vector_add(&fds,
				   (struct pollfd){ .fd = ring_set_watched_fd(sets[set], ring),
						    .events = POLLIN });
	if (signals->active) {
		vector_add(&fds, (struct pollfd){ .fd = signals->stops, .events = POLLIN });
		vector_add(&fds, (struct pollfd){ .fd = signals->events, .events = POLLIN });
	}
	if (capture->options->control)
		vector_add(&fds, (struct pollfd){ .fd = capture->options->control->commands,
						  .events = POLLIN });
	ppoll(fds.items, fds.count, &(struct timespec){ .tv_nsec = (long)timeout }, NULL);
	for (size_t set = first_set; set < set_count; set++)
		for (size_t ring = 0; ring < ring_set_size(sets[set]); ring++)
			sets[set]->watched[ring] +=
				!!(vector_at(&fds, at++)->revents & (POLLHUP | POLLERR));
}

static bool is_over(struct capture *capture)
{
	if (capture->told_to_stop || pipeline_has_stopped(capture->pipeline))
		return true;
	if (capture->options->command)
		return !capture->workload.pid || tracee_has_ended(capture->workload.pid);
	if (!capture->target.attached || clock_now() < capture->alive_until)
		return false;
	capture->alive_until =
		clock_now() + (capture->options->unhurried ? NS_PER_SECOND : LIFE_INTERVAL);
	return !target_is_alive(capture->host, &capture->target);
}

/* In the background, that is left to the main thread. */
static void allow_suspension(struct capture *capture)
{
	if (gettid() == getpid())
		thread_stops_allow_suspension(capture->stops);
}

static struct error *drain_until_over(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	bool had_tasks = false;
	u64 pausing_until = 0;

	options->raise_priority(options->priority);
	if (!capture->bpf)
		capture->relief = relief_new(&capture->sampler, capture->intake, &capture->thinning,
					     capture->pipeline);
	/* Tracking starts before the initial records are made, so that nothing falls between the
	 * two. */
	if (!capture->sampler.tracker.attr.enable_on_exec)
		ring_set_enable(&capture->sampler.tasks, true);
	make_initial_records(capture);

	bool has_runtimes = capture->probes &&
			    language_frames_expect(&(struct block){
				    (const u8 *)capture->records.data, capture->records.length });
	drain(capture, &had_tasks);
	if (has_runtimes) {
		capture->prompt_until = UINT64_MAX;
		pipeline_await(capture->pipeline, LONGEST_HEAD_START);
	}
	if (options->delay_ms < 0)
		set_sampling(capture, false);
	else if (options->delay_ms)
		capture->enable_at = clock_now() + (u64)options->delay_ms * NS_PER_MS;
	else
		start_sampling(capture);
	if (options->command)
		TRY(workload_start(&capture->workload));

	while (!workload_take_signals(&capture->workload, capture->host->signals) &&
	       !is_over(capture)) {
		if (had_tasks && options->unhurried)
			pausing_until = clock_now() + UNHURRIED_PAUSING;
		wait_for_records(capture,
				 had_tasks || capture->blocked || clock_now() < pausing_until);
		if (capture->enable_at && clock_now() >= capture->enable_at)
			start_sampling(capture);
		obey(capture);
		drain(capture, &had_tasks);
		allow_suspension(capture);
	}
	/* The workload's user can be read until the next call reaps it. */
	open_binaries_note_user(capture->held, capture->workload.pid);
	workload_has_ended(&capture->workload);
	return NULL;
}

struct error *capture_drain(struct capture *capture)
{
	struct error *error = drain_until_over(capture);
	bool had_tasks;

	capture->sampling = false;
	ring_set_enable(&capture->sampler.samples, false);
	relief_enable(capture->relief, false);
	relief_stop(capture->relief);
	thread_stops_enable(capture->stops, false);
	allow_suspension(capture);
	if (capture->options->snapshot_at_exit)
		aux_intake_snapshot(&capture->aux, false);
	if (capture->blocked)
		blocked_stacks_end(capture->blocked, &capture->records);
	if (relief_has_begun(capture->relief))
		relief_collect(capture->relief, pass_on_samples, capture);
	capture->lost_task_records =
		sampler_add_losses(&capture->sampler, &capture->header,
				   relief_made_up_for(capture->relief), &capture->records);
	drain(capture, &had_tasks);
	if (capture->heap_library)
		heap_library_release(capture->heap_library);
	if (capture->heap_probes)
		heap_probes_remove(capture->heap_probes);
	capture->over = true;
	return error;
}

static void *drain_in_background(void *capture)
{
	/* Only a workload can fail to start. */
	error_free(capture_drain(capture));
	return NULL;
}

struct error *capture_drain_in_background(struct capture *capture)
{
	capture->in_background = thread_start(&capture->thread, drain_in_background, capture);
	return capture->in_background ? NULL : error_new(NO_THREAD_MESSAGE);
}

static struct error *open_sampler(struct capture *capture)
{
	for (;;) {
		TRY(sampler_open(&capture->sampler, capture->options, &capture->target,
				 capture->bpf));

		struct error *refusal =
			capture->bpf ? bpf_stacks_attach(capture->bpf, &capture->sampler) : NULL;
		bool grew =
			target_catch_up(capture->host, &capture->options->target, &capture->target);
		/* The list may have moved. */
		capture->sampler.tracked.threads = capture->target.threads;
		if (!grew && !refusal)
			return NULL;
		bpf_stacks_detach(capture->bpf);
		if (refusal) {
			bpf_stacks_free(capture->bpf);
			capture->bpf = NULL;
			capture->without_bpf = refusal;
		}
		sampler_close(&capture->sampler);
	}
}

static const char *remedy_for_bpf(void)
{
	return geteuid() ? "run as root" : "give this container --cap-add BPF --cap-add PERFMON";
}

static char *explain_no_probes(const struct capture *capture)
{
	if (capture->heap_probes)
		return copy_text("");
	if (capture->without_bpf)
		return format_text("BPF would read them too, but %s.",
				   capture->without_bpf->message);
	return format_text("BPF would read them too: %s.", remedy_for_bpf());
}

static struct error *fork_workload(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct workload_setting setting = { options->output_to_stderr ||
					    text_equal(options->output ?: "", "-") };

	if (options->alloc_interval && !capture_probes_heap(options)) {
		TRY(heap_library_new(options, &capture->heap_library));
		setting.variable = capture->heap_library->variable;
	}
	return workload_fork(&capture->workload, capture->host, options->command, setting);
}

struct error *capture_open(struct capture *capture, const struct capture_options *options)
{
	*capture = (struct capture){ .options = options,
				     .host = &options->sources->host,
				     .aux.sampler = &capture->sampler };
	if (options->command)
		TRY(fork_workload(capture));
	TRY(target_resolve(capture->host, &options->target, capture->workload.pid,
			   &capture->target));
	cpu_census_take(capture->host, &capture->cpus);
	selectors_keep_to_cpus(options->selectors, &capture->target.cpus, capture->host->notices);
	if (plan_wants_bpf(options) && bpf_stacks_are_permitted())
		capture->without_bpf = bpf_stacks_load(options, &capture->target, &capture->bpf);
	if (capture->without_bpf && options->verbosity)
		notice(capture->host->notices, "BPF cannot be used: %s",
		       capture->without_bpf->message);
	if (!options->quiet)
		target_note_children(capture->host, &options->target, &capture->target);
	TRY(open_sampler(capture));
	if (capture_probes_heap(options))
		TRY(heap_probes_open(&capture->sampler, &capture->heap_probes));
	sampler_describe(&capture->sampler, &capture->header, EVENTS_STORED);
	sampler_describe(&capture->sampler, &capture->unwound, EVENTS_UNWOUND);
	sampler_describe(&capture->sampler, &capture->live, EVENTS_LIVE);
	if (options->names && options->names->shows_interpreter)
		header_show_hidden(&capture->header);
	if (plan_uses(options, STACKS_UNWIND) && options->language_frames != CHOICE_NO)
		capture->probes = probe_settings_new(capture->host, capture->bpf);
	if (capture->probes && !capture->bpf)
		capture->stops = thread_stops_new(&capture->sampler, &capture->live,
						  capture->probes, explain_no_probes(capture));
	if (capture_counts_waits(options)) {
		blocked_stacks_describe(&capture->unwound, true, capture->bpf);
		blocked_stacks_describe(&capture->live, false, capture->bpf);
		capture->blocked = blocked_stacks_new(capture->host, &capture->live, capture->bpf,
						      capture->probes);
	}
	capture->header.path = "this sampling";
	/* A thread's waits are worked out from the time that its samples leave over. */
	if (plan_uses(options, STACKS_UNWIND) || plan_uses(options, STACKS_COPY))
		capture->intake = sample_intake_new(
			&capture->sampler.samples, &capture->live, &capture->unwound, capture->bpf,
			capture_counts_waits(options) ? NULL : &capture->thinning);
	if (options->verbosity > 1)
		vector_foreach(event, &capture->header.events)
			attr_show(capture->host->notices, &(*event)->attr);
	describe_tracepoints(options->sources->tracefs, options->selectors, &capture->header);
	describe_host(capture->host, event_sources_pmus(options->sources), options->argv,
		      &capture->header);
	/* The unwinder asks for the architecture. */
	capture->unwound.features[FEATURE_ARCH] = capture->header.features[FEATURE_ARCH];
	if (options->is_in_directory)
		header_set_feature(&capture->header, FEATURE_DIR_FORMAT, &(u64){ 1 }, sizeof(u64));
	if (options->branch_filter)
		header_set_feature(&capture->header, FEATURE_BRANCH_STACK, "", 0);
	if (options->has_clock)
		describe_clock(options->clock, &capture->header);
	return open_binaries_new(options, &capture->held);
}

void capture_connect(struct capture *capture, struct sink sink)
{
	struct stack_rewriter *rewriter =
		stack_rewriter_new(capture->options, &capture->unwound, capture->bpf);

	if (capture->blocked) {
		capture->waits =
			waits_new(capture->options, &capture->target, &capture->unwound,
				  &capture->header, capture->blocked, &capture->pipeline, sink);
		sink = waits_sink(capture->waits);
	}
	if (capture->options->span) {
		capture->marker = call_marker_new(capture->options, &capture->header, sink);
		sink = call_marker_sink(capture->marker);
	}
	if (capture->options->alloc_interval) {
		capture->allocations =
			allocations_new(capture->options->alloc_interval, capture->heap_probes,
					&capture->unwound, &capture->header, sink);
		sink = allocations_sink(capture->allocations);
	}
	capture->pipeline = pipeline_new(capture->options, &capture->live, &capture->header,
					 rewriter, capture->held, sink);
	if (!capture->probes)
		return;
	stack_rewriter_add_languages(rewriter,
				     language_frames_new(capture->options, &capture->live,
							 pipeline_catalog(capture->pipeline),
							 capture->probes),
				     capture->stops);
}

char *capture_explain_no_bpf(const struct capture *capture, const struct event *event)
{
	int refusal = stack_rewriter_refusal(pipeline_rewriter(capture->pipeline));
	AUTO_FREE char *no_guards =
		refusal ? format_text("The watchpoints that finish such stacks were refused (%s). ",
				      strerror(refusal)) :
			  copy_text("");

	if (event->attr.type == PERF_TYPE_TRACEPOINT)
		return format_text(
			"%sBPF reads more only for other events than tracepoints, so try "
			"--call-graph fp on a build with frame pointers",
			no_guards);
	if (capture->heap_probes)
		return format_text("%sBPF would read the rest if sear started the command",
				   no_guards);
	if (capture->bpf)
		return NULL;
	if (capture->without_bpf)
		return format_text("%sBPF would read the rest, but %s", no_guards,
				   capture->without_bpf->message);
	return format_text("%sBPF would read the rest: %s", no_guards, remedy_for_bpf());
}

void capture_close(struct capture *capture)
{
	if (!capture->options)
		return;
	if (capture->in_background) {
		pipeline_stop(capture->pipeline);
		pthread_join(capture->thread, NULL);
	}
	workload_stop(&capture->workload);
	relief_free(capture->relief);
	pipeline_free(capture->pipeline);
	aux_intake_free(&capture->aux);
	sample_intake_free(capture->intake);
	heap_probes_free(capture->heap_probes);
	bpf_stacks_free(capture->bpf);
	error_free(capture->without_bpf);
	sampler_close(&capture->sampler);
	target_free(&capture->target);
	vector_free(&capture->cpus);
	header_free(&capture->header);
	header_free(&capture->live);
	header_free(&capture->unwound);
	blocked_stacks_free(capture->blocked);
	thread_stops_free(capture->stops);
	probe_settings_free(capture->probes);
	waits_free(capture->waits);
	call_marker_free(capture->marker);
	allocations_free(capture->allocations);
	heap_library_free(capture->heap_library);
	open_binaries_free(capture->held);
	output_free(&capture->records);
}
