#include "base/quote.h"
#include "base/text.h"
#include "cmd/process.h"
#include "cmd/record.h"
#include "cmd/signals.h"
#include "cmd/summary.h"

#include <sys/stat.h>

#define LONGEST_WORKLOAD 50

struct run_settings {
	struct record_settings record;
	bool json;
};

#define SETTINGS struct run_settings

static const struct option options[] = {
	FLAG(0, "json", json,
	     "print the summary as JSON, and the command's output on standard error"),
	INCLUDE(record_options, record),
	{ 0 },
};

/* The words with which another `sear run` measures the same. NULL if they are too many to show. */
static char *workload_words(const struct target_options *target, const word_list *words)
{
	const char *const given[][2] = { { "-p", target->pids },
					 { "-t", target->tids },
					 { "-u", target->user } };
	AUTO_OUTPUT struct output text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(given); i++)
		if (given[i][1]) {
			output_printf(&text, " %s ", given[i][0]);
			output_shell_word(&text, given[i][1]);
		}
	output_text(&text, target->descendants ? " --descendants" : "");
	output_text(&text, target->all_cpus ? " -a" : "");
	vector_foreach(word, words) {
		output_char(&text, ' ');
		output_shell_word(&text, *word);
	}

	AUTO_FREE char *printable = text_printable(output_string(&text));
	return text.length && text.length <= LONGEST_WORKLOAD && strlen(printable) == text.length ?
		       copy_text(printable + 1) :
		       NULL;
}

static struct error *check_settings(struct record_settings *record, const word_list *words)
{
	const struct target_options *target = &record->sampling.capture.target;
	struct stat status;

	record->output.path = record->output.path ?: "perf.data";
	if (text_equal(record->output.path, "-") ||
	    (!stat(record->output.path, &status) && !S_ISREG(status.st_mode)))
		return error_usage(
			"the summary is made from the recording, so -o must name a file");
	if (!words->count && !target->pids && !target->tids && !target->user && !target->all_cpus &&
	    !target->cpus && !record->sampling.cgroups.count)
		return error_usage("say what to profile: sear run ./program, -p PID or -a");
	record->sampling.default_stacks = true;
	record->sampling.capture.summary_follows = true;
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct run_settings *settings = own_settings;
	struct record_settings *record = &settings->record;
	AUTO_FREE char *written = NULL, *workload = workload_words(&record->sampling.capture.target,
								   &invocation->words);
	struct priority usual = priority_now();

	TRY(check_settings(record, &invocation->words));
	record->sampling.capture.output_to_stderr = settings->json;
	TRY(record_to_file(invocation, record, &written));
	/* Without samples, the recorder has said why. */
	if (!written)
		return NULL;
	priority_restore(usual);
	signals_stop_watching(invocation->host.signals);
	return summary_run(invocation, &(struct summary_settings){ .input.path = written,
								   .input.force = true,
								   .workload = workload,
								   .json = settings->json });
}

const struct command run_command = {
	.name = "run",
	.summary = "profile a program, and say on one screen where its time went",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.runs_program = true,
};
