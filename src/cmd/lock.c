#include "base/text.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "cmd/record.h"
#include "profile/trust.h"
#include "render/lock_text.h"

#include <unistd.h>

/* As in perf. */
#define USUAL_DEPTH 8
#define USUAL_SKIP 3

struct lock_settings {
	struct record_settings record;
	struct input_settings input;
	struct lock_options table;
	struct lock_style style;
	const char *key, *fields;
	bool combines;
};

#define SETTINGS struct lock_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	FLAG('q', "quiet", style.quiet, "print the rows and nothing else"),
	INCLUDE(name_options, input),
	{ 0 },
};

static const struct option lock_record_options[] = { INCLUDE(record_options, record), { 0 } };

static const struct option report_options[] = {
	INCLUDE(input_options, input),
	TEXT('k', "key", key, "FIGURE",
	     "sort by acquired, contended, avg_wait, wait_total, wait_max or wait_min"),
	TEXT('F', "field", fields, "LIST", "show only these figures"),
	OPTION(INT, 'E', "entries", style.most_rows, "N", "show only so many rows"),
	FLAG('t', "threads", style.by_thread, "a row for each thread"),
	FLAG('c', "combine-locks", combines, "one row for all locks of one name"),
	FLAG('q', "quiet", style.quiet, "print the rows and nothing else"),
	{ 0 },
};

static const struct option contention_options[] = {
	LACKS(contention_lacks),
	INCLUDE(input_options, input),
	TEXT('k', "key", key, "FIGURE",
	     "sort by contended, avg_wait, wait_total, wait_max or wait_min"),
	TEXT('F', "field", fields, "LIST", "show only these figures"),
	OPTION(INT, 'E', "entries", style.most_rows, "N", "show only so many rows"),
	FLAG('t', "threads", style.by_thread, "a row for each thread"),
	OPTION(INT, 0, "max-stack", table.max_stack, "N",
	       "tell stacks apart by so many frames (8)"),
	OPTION(INT, 0, "stack-skip", table.skipped_frames, "N",
	       "look for the caller above so many frames (3); 0 gives the one that takes the lock"),
	FLAG('q', "quiet", style.quiet, "print the rows and nothing else"),
	{ 0 },
};

static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	struct record_settings *record = &((SETTINGS *)own_settings)->record;
	struct sampling_settings *sampling = &record->sampling;

	if (sampling->frequency || sampling->period)
		return error_usage("lock needs every event, so it takes no -F or -c");
	TRY(sampling_add_tracepoints(invocation, sampling,
				     "lock:contention_begin,lock:contention_end"));
	if (!sampling->default_stacks)
		sampling->stacks = sampling->stacks ?: "fp,8";
	sampling->capture.if_no_samples = "no thread had to wait for a lock of the kernel.";
	sampling->ring_size = sampling->ring_size ?: "4M";
	return record_run(invocation, record);
}

static struct error *parse_figure(const char *name, enum lock_figure *figure)
{
	for (*figure = 0; *figure < LOCK_FIGURES; ++*figure)
		if (!strcasecmp(name, lock_columns[*figure].name))
			return NULL;
	return error_usage("'%s' is not a figure. There are acquired, contended, avg_wait, "
			   "wait_total, wait_max and wait_min.",
			   name);
}

/* The key is shown in any case. */
static struct error *parse_figures(SETTINGS *settings, int_vector *figures)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	enum lock_figure figure;
	bool has_key = false;

	TRY(parse_figure(settings->key, &settings->table.key));
	text_split(settings->fields, ", ", &names);
	vector_foreach(name, &names) {
		TRY(parse_figure(*name, &figure));
		vector_add(figures, (int)figure);
		has_key |= figure == settings->table.key;
	}
	if (!has_key)
		vector_add(figures, (int)settings->table.key);
	return NULL;
}

static struct error *show(struct invocation *invocation, SETTINGS *settings)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(lock_table_free) struct lock_table table = { 0 };
	SCOPED(free_scoped) int_vector figures = { 0 };
	struct lock_style style = settings->style;

	if (MIN(MIN(settings->table.max_stack, settings->table.skipped_frames), style.most_rows) <
	    0)
		return error_usage("-E, --max-stack and --stack-skip cannot be negative");
	TRY(parse_figures(settings, &figures));
	style.figures = figures;
	if (style.by_thread)
		settings->table.grouping = LOCKS_BY_THREAD;
	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(lock_table_read(&table, &recording, &settings->table));
	/* Scripts for perf look for the table on standard error. */
	if (text_equal(program_name(), "perf") && !isatty(STDOUT_FILENO))
		invocation->out->fd = STDERR_FILENO;
	lock_table_print(invocation->out, &table, &style);
	output_flush(invocation->out);
	if (table.unpaired && !style.quiet)
		notice(invocation->host.notices,
		       "Note: waits that are left out, as only one of their ends was recorded: "
		       "%llu.",
		       table.unpaired);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run_report(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;

	settings->key = settings->key ?: "acquired";
	settings->fields =
		settings->fields ?: "acquired,contended,avg_wait,wait_total,wait_max,wait_min";
	settings->table.grouping = settings->combines ? LOCKS_BY_NAME : LOCKS_BY_ADDRESS;
	settings->style.names_first = true;
	return show(invocation, settings);
}

static struct error *run_contention(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;

	settings->key = settings->key ?: "wait_total";
	settings->fields = settings->fields ?: "contended,wait_total,wait_max,avg_wait";
	settings->table.grouping = LOCKS_BY_STACK;
	return show(invocation, settings);
}

static struct error *run(struct invocation *invocation, UNUSED void *settings)
{
	if (invocation->words.count)
		return error_usage(
			"`lock %s` is not supported. Use record, report or contention; or "
			"`sear script` for each event.",
			invocation->words.items[0]);
	return error_usage(
		"say which: `sear lock record COMMAND`, or report or contention. For a "
		"program's own locks, use `sear record --wall` and `sear report -s lock`.");
}

static const struct command lock_record = { "lock record",
					    "record the waits for the kernel's locks",
					    "[--] [COMMAND [ARGUMENTS]]",
					    lock_record_options,
					    .run = run_record,
					    .runs_program = true };
static const struct command lock_report = {
	"lock report",	"sum those waits by lock", NULL,
	report_options, .run = run_report,	   .pages = true
};
static const struct command lock_contention = { "lock contention",
						"sum them by the stack that waits",
						NULL,
						contention_options,
						.run = run_contention,
						.pages = true };

const struct command lock_command = {
	.name = "lock",
	.summary = "record and report the waits for the kernel's locks",
	.arguments = "record|report|contention [OPTIONS]",
	.options = options,
	DEFAULTS(.table.max_stack = USUAL_DEPTH, .table.skipped_frames = USUAL_SKIP,
		 .style.most_rows = INT32_MAX),
	.run = run,
	.subcommands = (const struct command *const[]){ &lock_record, &lock_report,
							&lock_contention, NULL },
	.abbreviates = true,
	.runs_program = true,
};
