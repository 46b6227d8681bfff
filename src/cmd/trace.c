#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cmd/sampling.h"
#include "kernel/syscalls.h"
#include "render/syscall_log.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

struct trace_settings {
	struct sampling_settings sampling;
	struct syscall_log_options shown;
	word_list calls;
	const char *output, *duration;
};

#define SETTINGS struct trace_settings

static const struct option options[] = {
	OPTION(LIST, 'e', "event", calls, "CALLS",
	       "only these, as in openat,read*; after a ! all but these"),
	TEXT('p', "pid", sampling.capture.target.pids, "LIST", "trace these running processes"),
	TEXT('t', "tid", sampling.capture.target.tids, "LIST", "trace these running threads"),
	FLAG(0, "no-inherit", sampling.no_inherit, "leave out new threads and children"),
	FLAG('s', "summary", shown.only_summary, "show only the sums for each thread"),
	FLAG('S', "with-summary", shown.summary, "show them after the calls"),
	FLAG(0, "failure", shown.only_failures, "only calls that fail"),
	TEXT(0, "duration", duration, "MS", "only calls that take at least so long"),
	FLAG('T', "time", shown.whole_times, "show the clock's times, not those since the start"),
	TEXT('o', "output", output, "FILE", "write to a file, not to standard error"),
	TEXT('m', "mmap-pages", sampling.ring_size, "SIZE",
	     "each CPU's buffer, in pages or as in 4M"),
	{ 0 },
};

static struct error *mark_calls(const char *pattern, bool *named)
{
	struct suggestion suggestion = { .word = pattern };
	bool found = false;

	for (int i = 0; i < MAX_SYSCALLS; i++) {
		if (!syscall_name(i))
			continue;
		suggestion_offer(&suggestion, syscall_name(i));
		if (!fnmatch(pattern, syscall_name(i), FNM_CASEFOLD))
			found = named[i] = true;
	}
	if (found)
		return NULL;
	return suggestion.best ? error_usage("'%s' is not a system call. Did you mean '%s'?",
					     pattern, suggestion.best) :
				 error_usage("'%s' is not a system call. Record other events with "
					     "`sear record -e`.",
					     pattern);
}

/* A condition for the kernel. It has ranges, as the kernel limits its length. */
static struct error *choose_calls(const word_list *lists, bool *wanted, struct output *condition)
{
	SCOPED(text_vector_free) text_vector patterns = { 0 };
	bool inverts = !lists->count || **lists->items == '!';

	vector_foreach(list, lists)
		text_split(*list + (inverts && **list == '!'), ",", &patterns);
	vector_foreach(pattern, &patterns)
		TRY(mark_calls(*pattern, wanted));
	if (lists->count && !patterns.count)
		return error_usage("-e names no system call");
	for (int i = 0; i < MAX_SYSCALLS; i++)
		wanted[i] ^= inverts;
	for (int first = 0, end = 0; lists->count && first < MAX_SYSCALLS; first = end + 1) {
		for (end = first; end < MAX_SYSCALLS && wanted[end];)
			end++;
		if (end > first)
			output_printf(condition, "%s(id >= %d && id < %d)",
				      condition->length ? " || " : "", first, end);
	}
	return lists->count && !condition->length ? error_usage("-e leaves no system call") : NULL;
}

/* A name that we read from the process later could be another by then, so only the kernel's own
 * copy will do. Each tracepoint takes the kernel a while to close, so we ask for few. */
static struct error *add_path_events(const struct capture_options *capture, const bool *wanted)
{
	static const char *const calls[] = { "open",   "openat",     "execve",
					     "access", "newfstatat", "statx" };

	for (int i = 0; i < MAX_SYSCALLS; i++) {
		for (size_t j = 0; wanted[i] && syscall_name(i) && j < ARRAY_SIZE(calls); j++) {
			if (!text_equal(syscall_name(i), calls[j]) ||
			    !syscall_signature(capture->sources->tracefs, calls[j]).gives_path)
				continue;

			AUTO_FREE char *event = format_text("syscalls:sys_enter_%s", calls[j]);
			TRY(events_parse(capture->sources, event, capture->selectors));
		}
	}
	return NULL;
}

static struct error *follow(struct capture *capture, const SETTINGS *settings, struct output *out)
{
	struct tracepoints *formats;

	TRY(capture_open(capture, &settings->sampling.capture));
	TRY(tracepoints_read(&capture->header, &formats));

	struct syscall_log *log = syscall_log_new(out, &settings->shown, formats,
						  settings->sampling.capture.sources->tracefs);
	capture_connect(capture, syscall_log_sink(log));

	struct error *error = pipeline_start(capture->pipeline) ?: capture_drain(capture);
	error = error_first(error, pipeline_finish(capture->pipeline));
	if (!error)
		syscall_log_finish(log, capture->host->notices);
	syscall_log_free(log);
	tracepoints_free(formats);
	return error;
}

static struct error *check_settings(const struct invocation *invocation, SETTINGS *settings)
{
	struct capture_options *capture = &settings->sampling.capture;
	double least = 0;

	if (settings->duration &&
	    (!text_to_double(settings->duration, &least) || least < 0 || least > UINT32_MAX))
		return error_usage("--duration takes a number of milliseconds, not '%s'",
				   settings->duration);
	settings->shown.least_duration = (u64)(least * NS_PER_MS);
	capture->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	if (!capture->command && !capture->target.pids && !capture->target.tids)
		return error_usage("name a command to run, or a process with -p");
	capture->quiet = capture->no_build_ids = true;
	return sampling_add_tracepoints(invocation, &settings->sampling,
					"raw_syscalls:sys_enter,raw_syscalls:sys_exit");
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	AUTO_OUTPUT struct output condition = { 0 };
	bool wanted[MAX_SYSCALLS] = { 0 };
	struct capture capture = { 0 };

	TRY(choose_calls(&settings->calls, wanted, &condition));
	TRY(check_settings(invocation, settings));

	struct error *error = sampling_parse(invocation, &settings->sampling, &sources, &selectors);
	vector_free(&settings->sampling.events);
	TRY(error);
	vector_foreach(selector, &selectors)
		selector->filter = condition.length ? copy_text(output_string(&condition)) : NULL;
	if (!settings->shown.only_summary)
		TRY(add_path_events(&settings->sampling.capture, wanted));

	AUTO_CLOSE int fd =
		settings->output ?
			open(settings->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) :
			-1;
	if (settings->output && fd < 0)
		return error_system("cannot write %s", settings->output);

	struct output out =
		output_to(fd < 0 ? STDERR_FILENO : fd, settings->output ?: "standard error");
	error = follow(&capture, settings, &out);
	capture_close(&capture);
	invocation->exit_code = workload_exit_code(&capture.workload);
	return error_first(error, output_finish(&out));
}

const struct command trace_command = {
	.name = "trace",
	.summary = "list a program's system calls, with their durations and errors",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(.sampling.ring_size = "4M"),
	.run = run,
	.runs_program = true,
};
