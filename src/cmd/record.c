#include "cmd/record.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/kernel_copy.h"
#include "capture/output_files.h"
#include "capture/plan.h"
#include "capture/recorder.h"
#include "cmd/events.h"
#include "cmd/lacking.h"
#include "cmd/record_alloc.h"
#include "cmd/record_span.h"
#include "cmd/signals.h"
#include "kernel/topdown.h"
#include "kernel/tracefs.h"
#include "perfdata/header.h"
#include "perfdata/hwtrace_format.h"
#include "render/record_text.h"

#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SWITCH_FREQUENCY 1000

#define SETTINGS struct record_settings

const struct option record_options[] = {
	LACKS(record_lacks),
	INCLUDE(sampling_options, sampling),
	TEXT(0, "call-graph", sampling.stacks, "HOW",
	     "record stacks: unwind[,BYTES] as -g does, fp[,DEPTH], dwarf[,BYTES] or lbr"),
	FLAG('d', "data", data, "record data addresses"),
	FLAG(0, "phys-data", physical, "record physical data addresses"),
	FLAG(0, "data-page-size", data_page_size, "record the size of the data's page"),
	FLAG(0, "code-page-size", code_page_size, "record the size of the code's page"),
	FLAG('W', "weight", weight, "record the weight that the PMU gives a sample"),
	FLAG(0, "sample-cpu", cpu, "record the CPU"),
	FLAG(0, "sample-identifier", identifier, "record the event's id in a fixed place"),
	CHOICE('T', "timestamp", sampling.capture.time, "record the time (default)"),
	CHOICE('P', "period", sampling.capture.store_period,
	       "record the period even when it is fixed"),
	FLAG('b', "branch-any", any_branches, "record the latest taken branches with each sample"),
	TEXT('j', "branch-filter", branches, "LIST",
	     "only some: any, any_call, any_ret, call, ind_call, ind_jmp, cond; u, k; save_type"),
	FLAG(0, "wall", sampling.capture.wall,
	     "record all of each thread's time, also blocked or waiting for a CPU; implies -g"),
	FLAG(0, "off-cpu", sampling.capture.off_cpu,
	     "add an event, offcpu-time, for the time that threads are blocked"),
	OPTION(ATTACHED_TEXT, 0, "alloc", alloc, "SIZE",
	       "record allocations and leaks, with a sample every 2M bytes or SIZE; implies -g"),
	TEXT(0, "span", sampling.capture.span, "FUNCTION[@FILE]",
	     "mark each call of it; or each stretch between USDT probes, as in db:start,db:done"),
	FLAG(0, "latency", sampling.capture.switch_events,
	     "record what `report --latency` needs: context switches"),
	FLAG(0, "switch-events", sampling.capture.switch_events, "record context switches"),
	TEXT('k', "clockid", clock, "CLOCK",
	     "take times from monotonic, monotonic_raw, realtime, boottime or tai"),
	OPTION(INT, 'D', "delay", sampling.capture.delay_ms, "MS",
	       "start sampling after so many milliseconds; -1 waits for --control"),
	TEXT(0, "control", control, "HOW",
	     "take enable, disable, snapshot and stop from fd:N[,ACK] or fifo:PATH[,ACK]"),
	OPTION(ATTACHED_TEXT, 'S', "snapshot", snapshots, "[e][SIZE]",
	       "keep a trace only on SIGUSR2, and with e at the exit"),
	FLAG(0, "per-thread", sampling.capture.target.by_thread,
	     "a buffer for each thread, not each CPU; children are left out"),
	FLAG(0, "group", group, "put all the events in one group"),
	FLAG(0, "exclude-perf", without_self, "leave out the tracepoints that sear itself causes"),
	FLAG(0, "user-callchains", sampling.capture.user_chains_only,
	     "stacks have only their part in user space"),
	FLAG(0, "kernel-callchains", sampling.capture.kernel_chains_only,
	     "stacks have only their part in the kernel"),
	OPTION(ATTACHED_TEXT, 'I', "intr-regs", interrupt_registers, "LIST",
	       "record the registers, or some such as ax,sp"),
	OPTION(ATTACHED_TEXT, 0, "user-regs", user_registers, "LIST",
	       "the same for those of user space"),
	FLAG('R', "raw-samples", raw, "record each event's raw data"),
	FLAG(0, "transaction", transaction, "record why a transaction was aborted"),
	FLAG(0, "running-time", running_time,
	     "with :S, record how long the counters were enabled and ran"),
	FLAG('s', "stat", sampling.capture.counts_by_thread,
	     "record the count of each new thread when it ends"),
	FLAG('n', "no-samples", sampling.capture.no_samples,
	     "take no samples, only the other records"),
	FLAG(0, "namespaces", sampling.capture.namespaces, "record each thread's namespaces"),
	FLAG(0, "all-cgroups", cgroups, "record the cgroups, and that of each sample"),
	TEXT(0, "synth", initial, "LIST",
	     "what to record of all that ran before: all, task, mmap, cgroup or no"),
	INCLUDE(output_options, output),
	TEXT(0, "switch-output-event", switching_event, "EVENT",
	     "start a new file whenever this event occurs"),
	FLAG(0, "kcore", kcore, "make the recording a directory, with a copy of the kernel's code"),
	FLAG(0, "dry-run", dry_run, "check the options, and stop"),
	FLAG('q', "quiet", sampling.capture.quiet, "say nothing unless samples were lost"),
	OPTION(COUNT, 'v', "verbose", sampling.capture.verbosity, NULL,
	       "twice: print each event's attr"),
	{ 0 },
};

static u64 extra_fields(const struct record_settings *settings)
{
	return (settings->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
	       (settings->cpu ? PERF_SAMPLE_CPU : 0) |
	       (settings->raw ? PERF_SAMPLE_RAW | PERF_SAMPLE_CPU : 0) |
	       (settings->transaction ? PERF_SAMPLE_TRANSACTION : 0) |
	       (settings->cgroups ? PERF_SAMPLE_CGROUP : 0) |
	       (settings->identifier ? PERF_SAMPLE_IDENTIFIER : 0) |
	       (settings->weight ? PERF_SAMPLE_WEIGHT_STRUCT : 0) |
	       (settings->physical ? PERF_SAMPLE_PHYS_ADDR : 0) |
	       (settings->data_page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0) |
	       (settings->code_page_size ? PERF_SAMPLE_CODE_PAGE_SIZE : 0);
}

static struct error *parse_registers(const char *list, u64 *mask)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	AUTO_OUTPUT struct output known = { 0 };
	struct utsname system;

	if (!list || uname(&system))
		return NULL;
	text_split(list, ", ", &names);
	*mask = names.count ? 0 : USER_REGISTERS;
	vector_foreach(name, &names) {
		u64 found = 0;

		for (u32 bit = 0; bit < 64; bit++) {
			if (USER_REGISTERS >> bit & 1)
				output_printf(&known, " %s", register_name(system.machine, bit));
			found |= strcasecmp(register_name(system.machine, bit), *name) ? 0 :
											 BIT(bit);
		}
		if (!(found & USER_REGISTERS))
			return error_usage("'%s' is not a register. These are:%s", *name,
					   output_string(&known));
		*mask |= found;
		known.length = 0;
	}
	return NULL;
}

static struct error *parse_synthesis(const char *list, struct capture_options *capture)
{
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(list, ",", &words);
	capture->skips_tasks = capture->skips_mappings = capture->skips_cgroups = true;
	vector_foreach(word, &words) {
		bool all = !strcasecmp(*word, "all"), mappings = all || !strcasecmp(*word, "mmap");
		bool tasks = mappings || !strcasecmp(*word, "task"),
		     cgroups = all || !strcasecmp(*word, "cgroup");

		if (!tasks && !cgroups && strcasecmp(*word, "no") != 0)
			return error_usage("--synth takes all, task, mmap, cgroup or no, not '%s'",
					   *word);
		capture->skips_tasks &= !tasks;
		capture->skips_mappings &= !mappings;
		capture->skips_cgroups &= !cgroups;
	}
	return NULL;
}

static struct error *parse_snapshots(const char *text, struct capture_options *capture)
{
	u64 size = 0;

	capture->snapshots = true;
	capture->snapshot_at_exit = *text == 'e';
	text += capture->snapshot_at_exit;
	if (*text && !text_to_size(text, &size))
		return error_usage("--snapshot takes an e, a size such as 1M, or both; not '%s'",
				   text);
	capture->snapshot_size = size;
	return NULL;
}

static struct error *check_settings(struct record_settings *settings,
				    const struct invocation *invocation)
{
	struct capture_options *capture = &settings->sampling.capture;

	if (settings->switching_event)
		settings->output.switching = settings->output.switching ?: "signal";
	TRY(output_settings_parse(invocation, &settings->output, capture));
	if (settings->kcore && (text_equal(capture->output, "-") || capture->dated_names ||
				output_files_are_several(capture)))
		return error_usage("--kcore writes one directory, so it cannot go with a pipe, "
				   "--switch-output or --timestamp-filename");
	capture->has_clock = settings->clock;
	if (settings->clock && !clock_parse(settings->clock, &capture->clock))
		return error_usage("'%s' is not a clock. Use monotonic, monotonic_raw, realtime, "
				   "boottime or tai.",
				   settings->clock);
	if (capture->delay_ms < 0 && !settings->control)
		return error_usage("a negative --delay waits for a command, so it needs --control");
	if (capture_counts_waits(capture) && settings->control)
		return error_usage("--wall and --off-cpu account for all of the time, so they take "
				   "no --control");
	if (capture->user_chains_only && capture->kernel_chains_only)
		return error_usage("--user-callchains and --kernel-callchains would leave nothing. "
				   "Choose one.");
	if (settings->branches || settings->any_branches)
		TRY(branch_filter_parse(settings->branches ?: "any", &capture->branch_filter));
	if (settings->initial)
		TRY(parse_synthesis(settings->initial, capture));
	if (settings->snapshots)
		TRY(parse_snapshots(settings->snapshots, capture));
	TRY(parse_registers(settings->user_registers, &capture->user_registers));
	TRY(parse_registers(settings->interrupt_registers, &capture->interrupt_registers));
	capture->extra_fields = extra_fields(settings);
	if (settings->running_time || capture->counts_by_thread)
		capture->read_fields =
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	capture->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	return NULL;
}

static struct error *exclude_self(selector_vector *selectors)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	AUTO_FREE char *filter = format_text("COMM != \"%s\"", name);
	struct error *error = filter_tracepoints(selectors, 0, filter);
	error_free(error);
	return error ? error_usage("--exclude-perf is for tracepoints. Name one with -e.") : NULL;
}

static struct error *check_trace(const struct capture_options *capture)
{
	const struct selector *tracing = NULL;

	vector_foreach(selector, capture->selectors) {
		if (selector->traces && tracing)
			return error_usage(
				"%s and %s are two traces, and a recording holds one. Choose one.",
				tracing->pmu, selector->pmu);
		tracing = selector->traces ? selector : tracing;
	}
	if (!tracing)
		return capture->snapshots || capture->aux_ring_size ?
			       error_usage("--snapshot and a second size of -m are for -e "
					   "intel_pt//, cs_etm// and arm_spe//") :
			       NULL;

	bool is_spe = tracing->traces == TRACE_ARM_SPE;
	u64 period = tracing->rate_given ? tracing->attr.sample_period : capture->period;
	if (is_spe && (tracing->stacks.method > STACKS_NONE ||
		       (capture->selectors->count == 1 &&
			(capture->frequency || capture->stacks.method > STACKS_NONE))))
		return error_usage(
			"Arm SPE has no frequency and no stacks. Give its period with -c.");
	if (period && period < tracing->least_period)
		return error_usage(
			"%s needs a period of at least %llu on this machine. Give a larger one.",
			trace_name(tracing->traces), tracing->least_period);
	if (capture->span)
		return error_usage("--span cannot go with a trace, which has every call already");
	if (capture->has_clock || plan_uses(capture, STACKS_UNWIND) ||
	    capture_counts_waits(capture) || capture->overwrite)
		return error_usage("%s has a clock and a buffer of its own, so it takes no -k, -g, "
				   "--wall or --overwrite. %s--snapshot keeps its end.",
				   trace_name(tracing->traces),
				   is_spe ? "" : "Its stacks come from --itrace=g, and ");
	return NULL;
}

static struct error *check_events(const struct record_settings *settings,
				  const struct capture_options *capture)
{
	if (capture->branch_filter && plan_uses(capture, STACKS_BRANCHES))
		return error_usage("-b and --call-graph lbr both need the CPU's branch records. "
				   "Choose one, or use -g for stacks.");
	if (capture->user_registers && plan_uses(capture, STACKS_UNWIND))
		return error_usage("-g uses up the user's registers. Use --call-graph dwarf or fp "
				   "with --user-regs.");
	TRY(check_trace(capture));
	if (settings->group) {
		selectors_group(capture->selectors, 0, NULL);
		TRY(topdown_arrange(capture->sources, capture->selectors, 0));
	}
	return settings->without_self ? exclude_self(capture->selectors) : NULL;
}

static struct error *check_wall(const struct capture_options *capture)
{
	struct selector *timer = capture->selectors->items;

	if (timer->members > 1 || timer->read_on_sample)
		return error_usage(
			"the timer of --wall cannot be in a group. Leave that out, or use "
			"--off-cpu.");
	if (capture->off_cpu)
		return error_usage("--wall has the time that --off-cpu would add. Choose one.");
	if ((timer->stacks.method ?: capture->stacks.method ?: STACKS_UNWIND) != STACKS_UNWIND)
		return error_usage("--wall unwinds its stacks. Leave out --call-graph, or use "
				   "--off-cpu.");
	if (capture->branch_filter || capture->user_registers || capture->interrupt_registers ||
	    capture->kernel_chains_only ||
	    capture->extra_fields & ~(u64)(PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER))
		return error_usage("a waiting thread has no branches, data addresses or weights. "
				   "Leave those out, or use --off-cpu.");

	free(timer->name);
	timer->name = format_text(WALL_EVENT_NAME "%s", timer->attr.exclude_kernel ? ":u" : "");
	timer->stacks.method = STACKS_UNWIND;
	vector_foreach(selector, capture->selectors)
		selector->stacks.method = selector->stacks.method ?: STACKS_UNWIND;
	return NULL;
}

/* One event times every wake-up on the machine, and one has the stacks of the wakers that are ours.
 * At a frequency, the kernel would skip rare wake-ups after any burst. */
static void add_wake_events(const struct capture_options *capture)
{
	static const char name[] = "sched:sched_waking";
	AUTO_FREE char *tracefs = NULL;

	if (!geteuid() && !capture->selectors->items->attr.exclude_kernel &&
	    !capture->target.by_thread && !host_ids_are_private(&capture->sources->host))
		error_free(tracefs_find(&capture->sources->host, &tracefs));

	u32 offset = tracefs ? tracefs_field_offset(tracefs, name, "pid") : 0;
	for (int with_stacks = 0; offset && with_stacks <= 1; with_stacks++) {
		struct selector wakes = { .attr = { .type = PERF_TYPE_TRACEPOINT,
						    .config = (u64)tracefs_id(tracefs, name),
						    .sample_period = 1,
						    .exclude_callchain_kernel = 1 },
					  .name = copy_text(name),
					  .leader = (u32)capture->selectors->count,
					  .members = 1,
					  .woken_offset = offset,
					  .on_whole_cpus = !with_stacks,
					  .levels_given = true,
					  .rate_given = true,
					  .stacks.method =
						  with_stacks ? STACKS_UNWIND : STACKS_NONE };

		vector_add(capture->selectors, wakes);
	}
}

/* The kernel takes a stack at so many of the switches as the rate allows. */
struct error *record_add_switch_event(const struct capture_options *capture)
{
	if (capture->target.cpus)
		return error_usage("a thread that waits is on no CPU, so -C cannot go with --wall "
				   "or --off-cpu");
	vector_foreach(selector, capture->selectors)
		if (selector->cgroup_path)
			return error_usage(
				"the kernel tells a cgroup's events nothing of waits, so -G cannot "
				"go with --wall or --off-cpu. Use -p, or `sear agent`.");
	if (capture->wall) {
		TRY(check_wall(capture));
		add_wake_events(capture);
	}
	TRY(events_parse(capture->sources, "context-switches", capture->selectors));

	struct selector *switches = vector_last(capture->selectors);
	switches->stacks.method = STACKS_UNWIND;
	switches->rate_given = true;
	switches->attr.freq = 1;
	switches->attr.sample_freq =
		MIN(capture->frequency ?: SWITCH_FREQUENCY, capture->most_frequency);
	return NULL;
}

static struct error *add_switching_events(const struct capture_options *capture, const char *events)
{
	size_t first = capture->selectors->count;

	if (capture_counts_waits(capture) || capture->alloc_interval || capture->span ||
	    plan_traces(capture))
		return error_usage("--switch-output-event cannot go with --wall, --off-cpu, "
				   "--alloc, --span or a trace");
	TRY(events_parse(capture->sources, events, capture->selectors));
	for (size_t i = first; i < capture->selectors->count; i++) {
		struct selector *selector = &capture->selectors->items[i];

		selector->switches_output = true;
		selector->stacks.method = STACKS_NONE;
		if (!selector->rate_given)
			selector->attr.sample_period = 1;
		selector->rate_given = true;
	}
	return NULL;
}

struct error *record_to_file(struct invocation *invocation, struct record_settings *settings,
			     char **written)
{
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	SCOPED(control_close) struct control control;

	TRY(control_open(&control, settings->control, invocation->host.notices));
	TRY(check_settings(settings, invocation));
	if (settings->alloc)
		TRY(record_alloc_choose(settings));
	TRY(sampling_parse(invocation, &settings->sampling, &sources, &selectors));

	struct capture_options capture = settings->sampling.capture;
	capture.control = settings->control ? &control : NULL;
	TRY(check_events(settings, &capture));
	if (capture.span)
		TRY(record_span_add_probes(invocation, &capture));
	if (capture_counts_waits(&capture))
		TRY(record_add_switch_event(&capture));
	if (settings->switching_event)
		TRY(add_switching_events(&capture, settings->switching_event));
	sampling_choose_clock(&capture);
	if (settings->dry_run)
		return NULL;

	AUTO_FREE char *data = NULL;
	if (settings->kcore)
		TRY(kernel_copy_make(&invocation->host, capture.output, &data));
	capture.output = data ?: capture.output;
	capture.is_in_directory = data;
	TRY(signals_watch(invocation->host.signals, true));
	return recorder_run(&capture, &invocation->exit_code, written);
}

struct error *record_run(struct invocation *invocation, void *settings)
{
	AUTO_FREE char *written = NULL;

	return record_to_file(invocation, settings, &written);
}

struct error *record_system_tracepoints(struct invocation *invocation,
					struct record_settings *settings, const char *events)
{
	struct sampling_settings *sampling = &settings->sampling;
	struct target_options *target = &sampling->capture.target;

	if (sampling->frequency || sampling->period)
		return error_usage("%s needs every event, so it takes no -F or -c",
				   invocation->name);
	TRY(sampling_add_tracepoints(invocation, sampling, events));
	target->all_cpus = !target->cpus && !target->pids && !target->tids;
	sampling->ring_size = sampling->ring_size ?: "4M";
	return record_run(invocation, settings);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a program, or running processes, into perf.data",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = record_options,
	DEFAULTS(0),
	.run = record_run,
	.runs_program = true,
};
