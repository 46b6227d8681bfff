#include "cmd/sched.h"

#include "cmd/input.h"
#include "cmd/script.h"
#include "profile/trust.h"
#include "render/sched_text.h"
#include "workloads/sched_replay.h"

#define USUAL_DEPTH 5
#define USUAL_REPEATS 10

struct sched_settings {
	struct record_settings record;
	struct input_settings input;
	struct filter_options filters;
	struct sched_options shown;
	enum choice stacks;
	int max_stack, repeats;
	struct script_settings script;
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

static const struct option sched_script_options[] = { INCLUDE(script_option_table, script), { 0 } };

static const struct option replay_options[] = {
	INCLUDE(input_options, input),
	OPTION(INT, 'r', "repeat", repeats, "N", "replay it so many times (10); -1 for ever"),
	{ 0 },
};

struct error *sched_record_run(struct invocation *invocation, struct record_settings *settings)
{
	const struct target_options *target = &settings->sampling.capture.target;

	if (target->pids || target->tids)
		return error_usage("a task is woken by others, so sched records them all. Choose "
				   "among them later, with `sched timehist -p`.");
	/* perf 6.1 records sched_waking, but its latency report reads only sched_wakeup. */
	return record_system_tracepoints(
		invocation, settings,
		"sched:sched_switch,sched:sched_stat_runtime,sched:sched_process_fork,"
		"sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_migrate_task");
}

static struct error *run_record(struct invocation *invocation, void *settings)
{
	return sched_record_run(invocation, &((SETTINGS *)settings)->record);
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

static struct error *run_script(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	struct input_settings *input = &settings->script.input;

	input->path = input->path ?: settings->input.path;
	input->force |= settings->input.force;
	return script_run(invocation, &settings->script);
}

static struct error *run_replay(struct invocation *invocation, void *own_settings)
{
	const SETTINGS *settings = own_settings;
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(sched_script_free) struct sched_script script = { 0 };

	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(sched_script_read(&script, &recording));
	trust_note_recording(&recording);
	return sched_replay(invocation->out, &script,
			    settings->repeats < 0 ? UINT64_MAX : (u64)settings->repeats);
}

static struct error *run(struct invocation *invocation, UNUSED void *settings)
{
	if (invocation->words.count)
		return error_usage("`sched %s` is not supported. Use record, latency, timehist, "
				   "map, script or replay.",
				   invocation->words.items[0]);
	return error_usage("say which: `sear sched record COMMAND`, or latency, timehist, map, "
			   "script or replay");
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

static const struct command sched_script = { "sched script",
					     "print the events one by one, as `script` does",
					     "[SCRIPT] [ITS ARGUMENTS]",
					     sched_script_options,
					     .run = run_script,
					     .pages = true,
					     .runs_program = true };
static const struct command sched_replaying = {
	"sched replay", "have threads run, sleep and wake each other as the recorded ones did",
	NULL, replay_options, .run = run_replay
};

const struct command sched_command = {
	.name = "sched",
	.summary = "record and report what the scheduler does",
	.arguments = "record|latency|timehist|map|script|replay [OPTIONS]",
	.options = options,
	DEFAULTS(.max_stack = USUAL_DEPTH, .repeats = USUAL_REPEATS, .script.max_stack = INT32_MAX),
	.run = run,
	.subcommands = (const struct command *const[]){ &sched_record, &sched_latency,
							&sched_history, &sched_map, &sched_script,
							&sched_replaying, NULL },
	.abbreviates = true,
	.runs_program = true,
};
