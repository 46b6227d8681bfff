#include "export/timechart.h"

#include "base/clock.h"
#include "base/text.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "cmd/result_file.h"
#include "cmd/sched.h"
#include "profile/trust.h"

#define WIDEST 1000000

struct timechart_settings {
	struct record_settings record;
	struct input_settings input;
	struct timechart_options chart;
	word_list processes;
	const char *output, *highlight;
};

#define SETTINGS struct timechart_settings

static const struct option options[] = {
	LACKS(timechart_lacks),
	INCLUDE(input_options, input),
	TEXT('o', "output", output, "FILE", "the picture (output.svg)"),
	OPTION(INT, 'w', "width", chart.width, "PIXELS", "of the time axis (1000)"),
	OPTION(INT, 'n', "proc-num", chart.least_tasks, "N",
	       "show at least so many tasks (15); 0 for none"),
	OPTION(LIST, 'p', "process", processes, "LIST", "only the tasks of these names or ids"),
	TEXT(0, "highlight", highlight, "WHAT",
	     "mark the turns of a name, or those of so many nanoseconds or more"),
	{ 0 },
};

static const struct option chart_record_options[] = {
	INCLUDE(record_options, record),
	{ OPTION_LACKING, 'I', "io-only", .help = "Use `sear trace -e read,write`." },
	{ 0 },
};

static struct error *write_chart(void *chart, struct output *out)
{
	timechart_print(out, chart);
	return NULL;
}

static struct error *draw(struct invocation *invocation, const SETTINGS *settings)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(timechart_free) struct timechart *chart = NULL;

	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(result_file_check(settings->output, recording.header->path));
	TRY(timechart_read(&recording, &settings->chart, &chart));
	TRY(result_file_write(settings->output, write_chart, chart));
	notice(invocation->host.notices, "Written %2.1f seconds of trace to %s.",
	       (double)timechart_length(chart) / NS_PER_SECOND, settings->output);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	struct timechart_options *chart = &settings->chart;

	if (invocation->words.count)
		return error_usage("`timechart %s` is not supported. Use `timechart record`, and "
				   "then `timechart`.",
				   invocation->words.items[0]);
	if (chart->width < 1 || chart->width > WIDEST || chart->least_tasks < 0)
		return error_usage("-w takes 1 to %d pixels, and -n cannot be negative", WIDEST);
	if (settings->highlight && !duration_parse(settings->highlight, &chart->highlighted_length))
		chart->highlighted_name = settings->highlight;
	vector_foreach(list, &settings->processes)
		text_split(*list, ",", &chart->chosen);

	struct error *error = draw(invocation, settings);
	text_vector_free(&chart->chosen);
	return error;
}

static struct error *run_record(struct invocation *invocation, void *settings)
{
	return sched_record_run(invocation, &((SETTINGS *)settings)->record);
}

static const struct command timechart_record = {
	"timechart record",
	"record what the scheduler does, as `sched record` does",
	"[--] [COMMAND [ARGUMENTS]]",
	chart_record_options,
	.run = run_record,
	.runs_program = true
};

const struct command timechart_command = {
	.name = "timechart",
	.summary = "draw what each CPU ran, and when tasks were blocked or waited",
	.arguments = "[record COMMAND]",
	.options = options,
	DEFAULTS(.output = "output.svg", .chart = { .width = 1000, .least_tasks = 15 }),
	.run = run,
	.subcommands = (const struct command *const[]){ &timechart_record, NULL },
	.abbreviates = true,
	.runs_program = true,
};
