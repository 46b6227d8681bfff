#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/capture.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "cmd/record.h"
#include "cmd/signals.h"
#include "kernel/tracefs.h"
#include "perfdata/file_claim.h"
#include "profile/stream.h"
#include "profile/trust.h"
#include "render/syscall_log.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define USUAL_RING_SIZE "4M"

struct trace_settings {
	struct input_settings input;
	struct sampling_settings sampling;
	struct syscall_log_options shown;
	struct record_settings record;
	word_list calls;
	const char *output, *duration;
};

#define SETTINGS struct trace_settings

static const struct option options[] = {
	LACKS(trace_lacks),
	TEXT('i', "input", input.path, "FILE",
	     "read the calls from a recording, or - for standard input"),
	FLAG('f', "force", input.force, "read a file that belongs to another user"),
	OPTION(LIST, 'e', "event", calls, "CALLS",
	       "only these, as in openat,read*; after a ! all but these"),
	TEXT('p', "pid", sampling.capture.target.pids, "LIST",
	     "trace these running processes; with -i, show only them"),
	TEXT('t', "tid", sampling.capture.target.tids, "LIST", "the same for threads"),
	FLAG(0, "no-inherit", sampling.no_inherit, "leave out new threads and children"),
	TEXT(0, "call-graph", sampling.stacks, "HOW",
	     "show each call's stack: dwarf, unwind or fp"),
	FLAG('s', "summary", shown.only_summary, "show only the sums for each thread"),
	FLAG('S', "with-summary", shown.summary, "show them after the calls"),
	FLAG(0, "failure", shown.choice.only_failures, "only calls that fail"),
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

static struct error *choose_calls(const SETTINGS *settings, struct syscall_choice *choice)
{
	const word_list *lists = &settings->calls;
	SCOPED(text_vector_free) text_vector patterns = { 0 };
	bool inverts = !lists->count || **lists->items == '!';
	double least = 0;

	vector_foreach(list, lists)
		text_split(*list + (inverts && **list == '!'), ",", &patterns);
	vector_foreach(pattern, &patterns)
		TRY(mark_calls(*pattern, choice->numbers));
	if (lists->count && !patterns.count)
		return error_usage("-e names no system call");
	for (int i = 0; i < MAX_SYSCALLS; i++)
		choice->numbers[i] ^= inverts;
	choice->other_numbers = inverts;
	if (settings->duration &&
	    (!text_to_double(settings->duration, &least) || least < 0 || least > UINT32_MAX))
		return error_usage("--duration takes a number of milliseconds, not '%s'",
				   settings->duration);
	choice->least_duration = (u64)(least * NS_PER_MS);
	return NULL;
}

/* It has ranges, as the kernel limits a filter's length. */
static void write_kernel_filter(struct output *filter, const bool *wanted)
{
	for (int first = 0, end = 0; first < FIRST_32_BIT_SYSCALL; first = end + 1) {
		for (end = first; end < FIRST_32_BIT_SYSCALL &&
				  (wanted[end] || wanted[FIRST_32_BIT_SYSCALL + end]);)
			end++;
		if (end > first)
			output_printf(filter, "%s(id >= %d && id < %d)",
				      filter->length ? " || " : "", first, end);
	}
}

/* A name that we read from the process later could be another by then, so only the kernel's own
 * copy will do. Each tracepoint takes the kernel a while to close, so we ask for few. */
static struct error *add_path_events(const struct capture_options *capture, const bool *wanted)
{
	static const char *const calls[] = { "open",   "openat",     "execve",
					     "access", "newfstatat", "statx" };

	for (int i = 0; i < FIRST_32_BIT_SYSCALL; i++) {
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

static struct error *open_output(const char *path, int *fd, struct output *out)
{
	if (path)
		TRY(file_check_unclaimed(path));
	if (path && (*fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
		return error_system("cannot write %s", path);
	*out = output_to(path ? *fd : STDERR_FILENO, path ?: "standard error");
	return NULL;
}

static struct error *follow(struct capture *capture, const SETTINGS *settings, struct output *out)
{
	struct syscall_log *log;
	struct tracepoints *formats;

	TRY(capture_open(capture, &settings->sampling.capture));
	TRY(tracepoints_read(&capture->header, &formats));

	struct error *error =
		syscall_log_new(out, &settings->shown, &capture->header, formats, &log);
	if (!error) {
		syscall_log_look_at(log, capture->host, &capture->target);
		capture_connect(capture, syscall_log_sink(log));
		error = pipeline_start(capture->pipeline) ?: capture_drain(capture);
		error = error_first(error, pipeline_finish(capture->pipeline));
	}
	if (!error) {
		syscall_log_finish(log);
		syscall_log_warn_of_losses(log, capture->host->notices);
	}
	syscall_log_free(&log);
	tracepoints_free(formats);
	return error;
}

static struct error *choose_events(struct invocation *invocation, SETTINGS *settings,
				   struct event_sources *sources, selector_vector *selectors)
{
	struct sampling_settings *sampling = &settings->sampling;
	AUTO_OUTPUT struct output filter = { 0 };
	bool wanted[MAX_SYSCALLS];

	for (int i = 0; i < MAX_SYSCALLS; i++)
		wanted[i] = settings->shown.choice.numbers[i] ||
			    (!settings->shown.only_summary && open_files_need(i));
	TRY(sampling_add_tracepoints(invocation, sampling,
				     "raw_syscalls:sys_enter,raw_syscalls:sys_exit"));

	struct error *error = sampling_parse(invocation, sampling, sources, selectors);
	vector_free(&sampling->events);
	TRY(error);
	if (sampling->capture.stacks.method == STACKS_COPY)
		sampling->capture.stacks.method = STACKS_UNWIND;
	settings->shown.stacks = sampling->capture.stacks.method > STACKS_NONE;
	if (settings->shown.stacks && settings->shown.only_summary)
		return error_usage("-s shows no calls, so it has no use for --call-graph. Use -S.");
	/* Only a call's entry has a stack. */
	selectors->items->stacks = sampling->capture.stacks;
	sampling->capture.stacks = (struct stack_choice){ 0 };
	sampling->capture.user_chains_only = true;
	sampling->capture.has_clock = true;
	sampling->capture.clock = CLOCK_MONOTONIC;
	if (settings->calls.count)
		write_kernel_filter(&filter, wanted);
	vector_foreach(selector, selectors)
		selector->filter = filter.length ? copy_text(output_string(&filter)) : NULL;
	return settings->shown.only_summary ? NULL : add_path_events(&sampling->capture, wanted);
}

static struct error *trace_live(struct invocation *invocation, SETTINGS *settings)
{
	struct capture_options *asked = &settings->sampling.capture;
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	struct binary_settings names = { .host = invocation->host,
					 .cache = invocation->cache,
					 .demangle = true };
	struct capture capture = { 0 };
	AUTO_CLOSE int fd = -1;
	struct output out;

	asked->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	if (!asked->command && !asked->target.pids && !asked->target.tids)
		return error_usage(
			"name a command to run, a process with -p, or a recording with -i");
	if (settings->input.force)
		return error_usage("-f is for a recording, so it needs -i");
	asked->quiet = true;
	asked->no_build_ids = !settings->sampling.stacks;
	asked->names = settings->sampling.stacks ? &names : NULL;
	settings->sampling.ring_size = settings->sampling.ring_size ?: USUAL_RING_SIZE;
	TRY(choose_events(invocation, settings, &sources, &selectors));
	settings->shown.tracefs = sources.tracefs;
	TRY(open_output(settings->output, &fd, &out));
	out.signals = invocation->host.signals;

	struct error *error =
		signals_watch(invocation->host.signals, false) ?: follow(&capture, settings, &out);
	capture_close(&capture);
	invocation->exit_code = workload_exit_code(&capture.workload);
	return error_first(error, output_finish(&out));
}

static struct error *refuse_with_input(const struct invocation *invocation,
				       const SETTINGS *settings)
{
	const char *input = settings->input.path;
	struct stat from, to;

	if (invocation->words.count)
		return error_usage("-i reads a recording, so it cannot also run '%s'",
				   invocation->words.items[0]);
	if (settings->sampling.stacks)
		return error_usage("--call-graph is for a running program. `sear script` shows the "
				   "stacks of a recording.");
	if (settings->sampling.no_inherit || settings->sampling.ring_size)
		return error_usage("%s is for a running program, so it cannot go with -i",
				   settings->sampling.no_inherit ? "--no-inherit" : "-m");
	if (settings->output && !stat(settings->output, &to) &&
	    !(text_equal(input, "-") ? fstat(STDIN_FILENO, &from) : stat(input, &from)) &&
	    file_is_same(&from, &to))
		return error_usage("-o would overwrite the recording %s. Name another file.",
				   settings->output);
	return NULL;
}

/* The numbers of calls differ between architectures, and so do their arguments and flags. */
static struct error *check_architecture(const struct header *header)
{
	const char *recorded = header_text(header, FEATURE_ARCH);
	struct utsname system;

	uname(&system);
	if (!recorded)
		return error_new("%s does not name its architecture, so its system calls cannot be "
				 "named. `sear script` lists them by number.",
				 header->path);
	if (text_equal(recorded, system.machine))
		return NULL;
	return error_new("%s was recorded on %s, and sear can name only the system calls of %s "
			 "here. Read it on %s, or list the calls by number with `sear script`.",
			 header->path, recorded, system.machine, recorded);
}

static struct error *replay(const struct invocation *invocation, SETTINGS *settings,
			    struct recording *recording, struct syscall_log *log)
{
	const struct target_options *target = &settings->sampling.capture.target;
	SCOPED(filter_free) struct filter filter = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	struct notices *notices = invocation->host.notices;
	AUTO_FREE char *tracefs = NULL;
	struct error *unnamed = NULL;

	TRY(filter_parse(&filter,
			 &(struct filter_options){ .pids = target->pids, .tids = target->tids },
			 recording));
	stream_open(&stream, recording, &(struct stream_options){ &filter });
	if (!settings->shown.only_summary)
		unnamed = tracefs_find(&invocation->host, &tracefs);
	if (unnamed)
		notice(notices, "Note: arguments are shown as six numbers. For their names, %s",
		       unnamed->message);
	error_free(unnamed);
	settings->shown.tracefs = tracefs;

	struct error *error = stream_play(&stream, syscall_log_sink(log));
	if (!error)
		syscall_log_finish(log);
	settings->shown.tracefs = NULL;
	return error;
}

static struct error *trace_recording(struct invocation *invocation, SETTINGS *settings)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(syscall_log_free) struct syscall_log *log = NULL;
	AUTO_CLOSE int fd = -1;
	struct output out;

	TRY(refuse_with_input(invocation, settings));
	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(recording_read_tracepoints(&recording));
	TRY(syscall_log_new(&out, &settings->shown, recording.header, recording.tracepoints, &log));
	TRY(check_architecture(recording.header));
	TRY(open_output(settings->output, &fd, &out));

	struct error *error = replay(invocation, settings, &recording, log);
	TRY(error_first(error, output_finish(&out)));
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;

	TRY(choose_calls(settings, &settings->shown.choice));
	settings->shown.misses_threads =
		settings->sampling.capture.target.tids || settings->sampling.no_inherit;
	return settings->input.path ? trace_recording(invocation, settings) :
				      trace_live(invocation, settings);
}

static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	struct sampling_settings *sampling = &settings->record.sampling;

	if (settings->calls.count || settings->output || settings->sampling.capture.target.pids ||
	    settings->sampling.capture.target.tids)
		return error_usage("give the options of `trace record` after the word record, and "
				   "choose calls when you read them with -i");
	if (sampling->frequency || sampling->period)
		return error_usage("trace needs every event, so it takes no -F or -c");
	TRY(sampling_add_tracepoints(invocation, sampling,
				     "raw_syscalls:sys_enter,raw_syscalls:sys_exit"));
	sampling->ring_size = sampling->ring_size ?: USUAL_RING_SIZE;
	return record_run(invocation, &settings->record);
}

static const struct option trace_record_options[] = { INCLUDE(record_options, record), { 0 } };
static const struct command trace_record = { "trace record",
					     "record the calls, for `trace -i perf.data`",
					     "[--] [COMMAND [ARGUMENTS]]",
					     trace_record_options,
					     .run = run_record,
					     .runs_program = true };

const struct command trace_command = {
	.name = "trace",
	.summary = "list a program's system calls, with their durations and errors",
	.arguments = "[record] [--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.subcommands = (const struct command *const[]){ &trace_record, NULL },
	.runs_program = true,
};
