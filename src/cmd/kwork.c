#include "base/text.h"
#include "cmd/input.h"
#include "cmd/record.h"
#include "profile/trust.h"
#include "render/kernel_work_text.h"

#define USUAL_DEPTH 5

struct kwork_settings {
	struct record_settings record;
	struct input_settings input;
	struct filter_options filters;
	const char *classes, *name, *sort;
	int max_stack;
	bool dump, summary, stacks;
};

#define SETTINGS struct kwork_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	TEXT('k', "kwork", classes, "LIST", "only some of irq, softirq and workqueue"),
	FLAG('D', "dump-raw-trace", dump, "print every record in full"),
	{ 0 },
};

static const struct option kwork_record_options[] = { INCLUDE(record_options, record), { 0 } };

static const struct option reading_options[] = {
	INCLUDE(input_options, input),
	TEXT('C', "cpu", filters.cpus, "LIST", "only these CPUs, as in 0,2-3"),
	TEXT('n', "name", name, "NAME", "only this work, as in TIMER or vmstat_update"),
	TEXT(0, "time", filters.time, "RANGE", "only runs that begin in this time: START,END"),
	INCLUDE(name_options, input),
	{ 0 },
};

static const struct option report_options[] = {
	{ OPTION_TABLE, .table = reading_options },
	TEXT('s', "sort", sort, "KEYS", "runtime, max or count"),
	FLAG('S', "with-summary", summary, "add the totals"),
	{ 0 },
};

static const struct option latency_options[] = {
	{ OPTION_TABLE, .table = reading_options },
	TEXT('s', "sort", sort, "KEYS", "avg, max or count"),
	{ 0 },
};

static const struct option history_options[] = {
	{ OPTION_TABLE, .table = reading_options },
	FLAG('g', "call-graph", stacks, "show stacks if they were recorded"),
	OPTION(INT, 0, "max-stack", max_stack, "N", "show so many of their frames (5)"),
	{ 0 },
};

static struct error *parse_classes(const char *list, unsigned *classes)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	text_split(list ?: "", ", ", &names);
	*classes = names.count ? 0 : ~0U;
	vector_foreach(name, &names) {
		enum work_class class = 0;

		while (class < WORK_CLASSES && strcasecmp(*name, work_classes[class].name) != 0)
			class ++;
		if (class == WORK_CLASSES)
			return error_usage("-k takes irq, softirq and workqueue, not '%s'", *name);
		*classes |= 1U << class;
	}
	return NULL;
}

static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	AUTO_OUTPUT struct output events = { 0 };
	unsigned classes;

	TRY(parse_classes(settings->classes, &classes));
	for (enum work_class class = 0; class < WORK_CLASSES; class ++)
		for (enum work_moment moment = 0; moment < WORK_MOMENTS; moment++)
			if (classes & BIT(class) && work_classes[class].events[moment])
				output_printf(&events, "%s%s:%s", events.length ? "," : "",
					      work_classes[class].system,
					      work_classes[class].events[moment]);
	return record_system_tracepoints(invocation, &settings->record, output_string(&events));
}

enum work_view { VIEW_RUNS, VIEW_DELAYS, VIEW_HISTORY };

static struct error *show(struct invocation *invocation, const SETTINGS *settings,
			  enum work_view view)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };
	struct output *out = invocation->out;
	SCOPED(kernel_work_free)
	struct kernel_work work = { &filter, .name = settings->name,
				    .max_stack =
					    settings->stacks ? (u32)MAX(settings->max_stack, 0) : 0,
				    .visit = view == VIEW_HISTORY ? work_print_run : NULL,
				    .context = out };

	if (settings->dump)
		return dump_input(invocation, &settings->input);
	TRY(parse_classes(settings->classes, &work.classes));
	TRY(open_input(invocation, &settings->input,
		       filter_reads_recording(&settings->filters) ? READ_TWICE : 0, &recording));
	TRY(filter_parse(&filter, &settings->filters, &recording));
	if (view == VIEW_HISTORY)
		work_print_history_heading(out);
	TRY(kernel_work_read(&work, &recording));
	if (view == VIEW_RUNS)
		TRY(work_print_runs(out, &work, settings->sort, settings->summary));
	else if (view == VIEW_DELAYS)
		TRY(work_print_delays(out, &work, settings->sort));
	output_flush(out);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run_report(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, VIEW_RUNS);
}

static struct error *run_latency(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, VIEW_DELAYS);
}

static struct error *run_history(struct invocation *invocation, void *settings)
{
	return show(invocation, settings, VIEW_HISTORY);
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage(
		"say which: `sear kwork record COMMAND`, or report, latency or timehist");
}

static const struct command kwork_record = { "kwork record",
					     "record that work, on the whole system",
					     "[--] [COMMAND [ARGUMENTS]]",
					     kwork_record_options,
					     .run = run_record,
					     .runs_program = true };
static const struct command kwork_report = {
	"kwork report", "show how long each kind ran", NULL, report_options, .run = run_report,
	.pages = true
};
static const struct command kwork_latency = { "kwork latency",
					      "show how long it waited to run",
					      NULL,
					      latency_options,
					      .run = run_latency,
					      .pages = true };
static const struct command kwork_history = { "kwork timehist", "list each run",    NULL,
					      history_options,	.run = run_history, .pages = true };

const struct command kwork_command = {
	.name = "kwork",
	.summary = "record and report interrupts, soft interrupts and work queues",
	.arguments = "record|report|latency|timehist [OPTIONS]",
	.options = options,
	DEFAULTS(.max_stack = USUAL_DEPTH),
	.run = run,
	.subcommands = (const struct command *const[]){ &kwork_record, &kwork_report,
							&kwork_latency, &kwork_history, NULL },
	.abbreviates = true,
	.runs_program = true,
};
