#include "cmd/input.h"
#include "cmd/record.h"
#include "profile/trust.h"
#include "render/sched_text.h"

#define USUAL_DEPTH 5

struct sched_settings {
	struct record_settings record;
	struct input_settings input;
	struct filter_options filters;
	struct sched_options shown;
	enum choice stacks;
	int max_stack;
};

#define SETTINGS struct sched_settings

static const struct option options[] = { INCLUDE(input_options, input), { 0 } };
static const struct option sched_record_options[] = { INCLUDE(record_options, record), { 0 } };

static const struct option latency_options[] = {
	INCLUDE(input_options, input),
	TEXT('s', "sort", shown.sort, "KEYS", "avg, max, switch, runtime or pid"),
	FLAG('p', "pids", shown.by_thread, "one row for each thread, not for each name"),
	TEXT('C', "CPU", filters.cpus, "LIST", "only these CPUs"),
	{ 0 },
};

static const struct option history_options[] = {
	INCLUDE(input_options, input),
	FLAG('s', "summary", shown.only_summary, "show only the sums for each task"),
	FLAG('S', "with-summary", shown.summary, "show them after the lines"),
	FLAG('w', "wakeups", shown.wakeups, "show who wakes whom"),
	FLAG('M', "migrations", shown.migrations, "show tasks moving to another CPU"),
	FLAG('n', "next", shown.next, "show the task that runs next"),
	FLAG(0, "state", shown.state, "show the state in which a task leaves the CPU"),
	FLAG('V', "cpu-visual", shown.visual, "mark the CPU in a column"),
	CHOICE('g', "call-graph", stacks, "show stacks if they were recorded (default)"),
	OPTION(INT, 0, "max-stack", max_stack, "N", "show so many of their frames (5)"),
	TEXT('p', "pid", filters.pids, "LIST", "only these processes"),
	TEXT('t', "tid", filters.tids, "LIST", "only these threads"),
	TEXT('C', "cpu", filters.cpus, "LIST", "only these CPUs"),
	TEXT(0, "time", filters.time, "RANGE", "only turns that end in this time: START,END"),
	INCLUDE(name_options, input),
	{ 0 },
};

static const struct option map_options[] = {
	INCLUDE(input_options, input),
	FLAG(0, "compact", shown.compact, "give a CPU a column only once it has switched"),
	TEXT(0, "cpus", filters.cpus, "LIST", "only these CPUs"),
	{ 0 },
};

static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	struct sampling_settings *sampling = &((SETTINGS *)own_settings)->record.sampling;
	struct target_options *target = &sampling->capture.target;

	/* perf 6.1 records sched_waking, but its latency report reads only sched_wakeup. */
	TRY(sampling_add_tracepoints(
		invocation, sampling,
		"sched:sched_switch,sched:sched_stat_runtime,sched:sched_process_fork,"
		"sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_migrate_task"));
	if (target->pids || target->tids)
		return error_usage("a task is woken by others, so sched records them all. Choose "
				   "among them later, with `sched timehist -p`.");
	if (sampling->frequency || sampling->period)
		return error_usage("sched needs every event, so it takes no -F or -c");
	target->all_cpus = !target->cpus;
	sampling->ring_size = sampling->ring_size ?: "4M";
	return record_run(invocation, &((SETTINGS *)own_settings)->record);
}

static struct error *show(struct invocation *invocation, SETTINGS *settings, sched_printer *print)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };

	if (settings->max_stack < 0)
		return error_usage("--max-stack cannot be negative");
	TRY(open_input(invocation, &settings->input,
		       filter_reads_recording(&settings->filters) ? READ_TWICE : 0, &recording));
	TRY(filter_parse(&filter, &settings->filters, &recording));
	settings->shown.filter = &filter;
	settings->shown.max_stack = settings->stacks == CHOICE_NO ? 0 : (u32)settings->max_stack;

	struct error *error = print(invocation->out, &recording, &settings->shown);
	settings->shown.filter = NULL;
	output_flush(invocation->out);
	if (!error)
		trust_note_recording(&recording);
	return error;
}

static struct error *run_latency(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, sched_print_latency);
}

static struct error *run_history(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, sched_print_history);
}

static struct error *run_map(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, sched_print_map);
}

static struct error *run(struct invocation *invocation, UNUSED void *settings)
{
	if (invocation->words.count)
		return error_usage(
			"`sched %s` is not supported. Use record, latency, timehist or map.",
			invocation->words.items[0]);
	return error_usage("say which: `sear sched record COMMAND`, or latency, timehist or map");
}

static const struct command sched_record = { "sched record",
					     "record what the scheduler does, on the whole system",
					     "[--] [COMMAND [ARGUMENTS]]",
					     sched_record_options,
					     .run = run_record,
					     .runs_program = true };
static const struct command sched_latency = { "sched latency",
					      "show how long tasks waited for a CPU",
					      NULL,
					      latency_options,
					      .run = run_latency,
					      .pages = true };
static const struct command sched_history = { "sched timehist",
					      "list each turn on a CPU, with the wait before it",
					      NULL,
					      history_options,
					      .run = run_history,
					      .pages = true };
static const struct command sched_map = {
	"sched map",	"show what ran on each CPU, switch by switch",
	NULL,		map_options,
	.run = run_map, .pages = true
};

const struct command sched_command = {
	.name = "sched",
	.summary = "record and report what the scheduler does",
	.arguments = "record|latency|timehist|map [OPTIONS]",
	.options = options,
	DEFAULTS(.max_stack = USUAL_DEPTH),
	.run = run,
	.subcommands = (const struct command *const[]){ &sched_record, &sched_latency,
							&sched_history, &sched_map, NULL },
	.runs_program = true,
};
