#include "cmd/stat.h"

#include "base/file.h"
#include "base/text.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "cmd/signals.h"
#include "count/stat_file.h"
#include "kernel/describe.h"
#include "perfdata/file_claim.h"

#include <fcntl.h>
#include <unistd.h>

#define SETTINGS struct stat_settings

static const struct option aggregation_options[] = {
	FLAG('A', "no-aggr", by_cpu, "a row for each CPU"),
	FLAG(0, "per-thread", by_thread, "for each thread"),
	FLAG(0, "per-core", by_core, "for each core"),
	FLAG(0, "per-cluster", by_cluster, "for each cluster"),
	OPTION(ATTACHED_TEXT, 0, "per-cache", cache_level, "LEVEL",
	       "for each cache of the last level, or of one such as L2"),
	FLAG(0, "per-die", by_die, "for each die"),
	FLAG(0, "per-socket", by_socket, "for each socket"),
	FLAG(0, "per-node", by_node, "for each NUMA node"),
	TEXT('x', "field-separator", style.separator, "TEXT",
	     "print CSV, with this between the fields"),
	FLAG('j', "json-output", style.json, "print a JSON object for each line"),
	FLAG(0, "metric-only", style.figures_only, "print the figures without the counts"),
	CHOICE('B', "big-num", big_numbers, "group digits as the locale does (default)"),
	{ 0 },
};

static const struct option options[] = {
	LACKS(stat_lacks),
	INCLUDE(event_options, events),
	OPTION(LIST, 'M', "metrics", metrics, "LIST",
	       "count what these metrics or groups need, and compute them"),
	FLAG(0, "topdown", topdown, "the same as -M TopdownL1"),
	OPTION(INT, 0, "td-level", topdown_level, "N", "with --topdown, go down to this level"),
	FLAG(0, "metric-no-group", ungrouped_metrics,
	     "let a metric's events take turns by themselves"),
	FLAG(0, "metric-no-merge", unshared_metrics, "count the events of each metric apart"),
	FLAG('g', "group", group, "put all the events in one group"),
	TEXT(0, "cputype", core, "KIND", "on a hybrid CPU, count only on core or on atom"),
	OPTION(COUNT, 'd', "detailed", detail, NULL, "add cache events; up to three times"),
	FLAG('n', "null", no_events, "count nothing, and only take the time"),
	FLAG(0, "all-user", all_user, "count in user space only"),
	FLAG(0, "all-kernel", all_kernel, "count in the kernel only"),
	TEXT('p', "pid", run.target.pids, "LIST", "count these running processes"),
	FLAG(0, "descendants", run.target.descendants,
	     "with -p: also the children that are running already, and theirs"),
	TEXT('t', "tid", run.target.tids, "LIST", "count these running threads"),
	FLAG('a', "all-cpus", run.target.all_cpus, "count the whole system"),
	TEXT('C', "cpu", run.target.cpus, "LIST", "count on these CPUs, as in 0,2-3"),
	OPTION(LIST, 'G', "cgroup", cgroups, "LIST",
	       "count each event in the cgroup at its place in the list"),
	TEXT(0, "for-each-cgroup", each_cgroup, "LIST",
	     "count every event in each cgroup; a name may be a regex"),
	FLAG(0, "bpf-counters", run.counters.through_bpf,
	     "one counter for each event and CPU, which BPF shares among threads, cgroups and "
	     "runs"),
	TEXT('b', "bpf-prog", bpf_programs, "LIST",
	     "count only while the BPF programs of these ids run"),
	FLAG('i', "no-inherit", run.counters.no_inherit, "leave out new threads and children"),
	OPTION(INT, 'r', "repeat", repeat, "N",
	       "run so many times, and show the mean and its spread; 0 for ever"),
	FLAG(0, "table", style.table, "with -r, show each run's time"),
	OPTION(INT, 'I', "interval-print", run.interval_ms, "MS",
	       "print the counts of each interval"),
	OPTION(INT, 0, "interval-count", run.interval_count, "N", "stop after so many intervals"),
	FLAG(0, "interval-clear", clears, "clear the screen before each interval"),
	FLAG(0, "summary", summary, "with -I, print the totals at the end"),
	FLAG(0, "no-csv-summary", bare_summary,
	     "in CSV, do not start those lines with the word summary"),
	FLAG('S', "sync", syncs, "write the disks' caches out before each run"),
	OPTION(INT, 'D', "delay", run.delay_ms, "MS",
	       "start counting later; -1 waits for --control"),
	OPTION(INT, 0, "timeout", run.timeout_ms, "MS", "end the command after this long"),
	TEXT(0, "control", control, "HOW",
	     "take enable and disable from fd:N[,ACK] or fifo:PATH[,ACK]"),
	TEXT(0, "pre", pre, "COMMAND", "run this in a shell before each run"),
	TEXT(0, "post", post, "COMMAND", "and this after each"),
	CHOICE(0, "scale", scale, "scale counters that had to take turns (default)"),
	FLAG(0, "no-merge", no_merge, "show each uncore PMU's count by itself"),
	FLAG(0, "hybrid-merge", merges_cores, "on a hybrid CPU, one row for all kinds of core"),
	{ OPTION_TABLE, .table = aggregation_options },
	TEXT('o', "output", output, "FILE",
	     "print to this file; with `stat record`, the recording"),
	FLAG(0, "append", append, "add to that file"),
	OPTION(INT, 0, "log-fd", log_fd, "FD", "print to this descriptor, not to standard error"),
	FLAG(0, "quiet", run.counters.quiet, "print nothing"),
	OPTION(COUNT, 'v', "verbose", run.counters.verbosity, NULL,
	       "say why an event is not supported; twice, print the attrs"),
	{ 0 },
};

static const struct option report_options[] = {
	TEXT('i', "input", input, "FILE", "the recording: perf.data, or - for standard input"),
	FLAG('f', "force", force, "read a file that belongs to another user"),
	{ OPTION_TABLE, .table = aggregation_options },
	{ 0 },
};

struct stat_job {
	struct stat_settings *settings;
	const struct invocation *invocation;
	struct output out;
	struct event_sources sources;
	struct metric_plan plan;
	selector_vector selectors;
	struct count_table table;
	reading_vector latest; /* for --summary */
	char *subject;
	bool aggregation_chosen, in_intervals;
	enum aggregation stored_aggregation;
	u64 last_time;
	u32 intervals;
	/* With `stat record`. */
	const char *recording;
	struct header header;
	struct writer *writer;
};

static struct error *choose_aggregation(struct stat_job *job, int *cache_level)
{
	const struct stat_settings *settings = job->settings;
	const char *level = settings->cache_level;
	const bool chosen[] = {
		[BY_CPU] = settings->by_cpu,	     [BY_SOCKET] = settings->by_socket,
		[BY_DIE] = settings->by_die,	     [BY_CORE] = settings->by_core,
		[BY_THREAD] = settings->by_thread,   [BY_NODE] = settings->by_node,
		[BY_CLUSTER] = settings->by_cluster, [BY_CACHE] = level
	};

	job->table.aggregation = BY_NOTHING;
	for (enum aggregation by = BY_CPU; by <= BY_CACHE; by++) {
		if (chosen[by] && job->aggregation_chosen)
			return error_usage("only one of -A and the --per options can be given");
		job->aggregation_chosen |= chosen[by];
		job->table.aggregation = chosen[by] ? by : job->table.aggregation;
	}
	if (level && *level &&
	    (!strchr("lL", *level) || !text_to_int(level + 1, cache_level) || *cache_level < 1))
		return error_usage("--per-cache takes a level such as L2, not '%s'", level);
	return NULL;
}

static struct error *check_style(struct stat_job *job)
{
	struct stat_settings *settings = job->settings;
	struct stat_style *style = &settings->style;

	TRY(config_choice(job->invocation, "stat.big-num", &settings->big_numbers));
	style->big_numbers = settings->big_numbers != CHOICE_NO;
	if (style->separator && (style->json || !*style->separator))
		return error_usage("-x needs a separator, and cannot go with -j");
	if (style->separator && text_equal(style->separator, "\\t"))
		style->separator = "\t";
	return NULL;
}

static struct error *check_run(const struct stat_job *job, bool whole_cpus)
{
	const struct stat_settings *settings = job->settings;
	const struct run_options *run = &settings->run;
	enum aggregation by = job->table.aggregation;

	if (settings->repeat < 0 || run->interval_ms < 0 || run->interval_count < 0 ||
	    run->timeout_ms < 0)
		return error_usage("-r, -I, --interval-count and --timeout cannot be negative");
	if (settings->repeat != 1 && (!run->command || run->interval_ms || job->recording))
		return error_usage("-r needs a command, and cannot go with -I or `stat record`");
	if (settings->style.table && settings->repeat < 2)
		return error_usage("--table needs -r with more than one run");
	if ((run->interval_count || settings->clears) && !run->interval_ms)
		return error_usage("--interval-count and --interval-clear need -I");
	if (settings->topdown_level < 0 || (settings->topdown_level && !settings->topdown))
		return error_usage("--td-level takes a level from 1, and needs --topdown");
	if (run->delay_ms < 0 && !settings->control)
		return error_usage("a negative delay waits for a command, so it needs --control");
	if (settings->all_user && settings->all_kernel)
		return error_usage("--all-user and --all-kernel cannot go together");
	if (by == BY_THREAD && !run->target.pids && !run->target.tids && !whole_cpus)
		return error_usage("--per-thread needs -p, -t or -a");
	if (by != BY_THREAD && by != BY_NOTHING && !whole_cpus)
		return error_usage("-A and the --per options for CPUs need -a or -C");
	return NULL;
}

static struct error *choose_bpf_programs(struct stat_settings *settings)
{
	struct run_options *run = &settings->run;

	if (!text_to_ranges(settings->bpf_programs, INT32_MAX, &run->counters.bpf_programs) ||
	    !run->counters.bpf_programs.count || !*run->counters.bpf_programs.items)
		return error_usage(
			"--bpf-prog takes ids such as 12,14, which `bpftool prog` lists");
	if (run->target.pids || run->target.tids || settings->cgroups.count ||
	    settings->each_cgroup || settings->by_thread)
		return error_usage(
			"--bpf-prog counts on whole CPUs, so it takes no threads or cgroups");
	run->counters.through_bpf = true;
	run->target.all_cpus = !run->target.cpus;
	return NULL;
}

static struct error *open_output(struct stat_job *job)
{
	const struct stat_settings *settings = job->settings;
	const char *path = job->recording ? NULL : settings->output;
	char date[64];

	if (path && settings->log_fd != STDERR_FILENO)
		return error_usage("-o and --log-fd cannot go together");
	if (path && text_equal(path, "-"))
		path = NULL;
	if (path)
		TRY(file_check_unclaimed(path));
	job->out = output_to(path ? open(path,
					 O_WRONLY | O_CREAT | O_CLOEXEC |
						 (settings->append ? O_APPEND : O_TRUNC),
					 0666) :
				    fcntl(settings->log_fd, F_DUPFD_CLOEXEC, 3),
			     path ?: "the descriptor for the counts");
	if (job->out.fd < 0)
		return error_system("cannot write to %s", job->out.name);
	if (path && !settings->style.json && !settings->run.counters.quiet)
		output_printf(&job->out, "# started on %s\n",
			      ctime_r(&(time_t){ time(NULL) }, date));
	return NULL;
}

static char *join_words(char *const *words)
{
	struct output text = { 0 };

	for (; *words; words++)
		output_printf(&text, "%s%s", text.length ? " " : "'", *words);
	output_char(&text, '\'');
	output_string(&text);
	return text.data;
}

static char *describe_subject(const struct run_options *run)
{
	if (run->target.pids || run->target.tids)
		return format_text("%s id '%s'", run->target.pids ? "process" : "thread",
				   run->target.pids ?: run->target.tids);
	if (run->target.cpus)
		return format_text("'CPU(s) %s'", run->target.cpus);
	return run->target.all_cpus || !run->command ? copy_text("'system wide'") :
						       join_words(run->command);
}

static struct error *on_opened(void *context, const struct target *target)
{
	struct stat_job *job = context;
	const struct host *host = &job->sources.host;

	if (job->table.threads.count >= target->threads.count)
		return NULL;
	for (size_t i = job->table.threads.count; i < target->threads.count; i++) {
		const struct target_thread *thread = &target->threads.items[i];
		AUTO_FREE char *comm = file_read_value("%s/%d/task/%d/comm", host->procfs,
						       thread->pid, thread->tid);

		vector_add(&job->table.threads,
			   (struct counted_thread){ thread->tid, text_printable(comm ?: "") });
	}
	if (!job->recording)
		return NULL;
	describe_host(host, event_sources_pmus(&job->sources), job->invocation->argv, &job->header);
	return stat_file_create(job->recording, host, &job->header, &job->table, target,
				job->settings->run.interval_ms, &job->writer);
}

static struct error *on_counted(void *context, const reading_vector *readings, u64 elapsed,
				bool final)
{
	struct stat_job *job = context;

	if (!job->aggregation_chosen)
		job->table.aggregation = job->stored_aggregation;
	if (job->writer)
		TRY(stat_file_add(job->writer, &job->table, readings, elapsed,
				  final && !job->in_intervals));
	if (!job->in_intervals) {
		count_table_add_run(&job->table, readings, elapsed);
		return NULL;
	}
	/* perf closes a recording of intervals with a round that holds nothing new. */
	if (final && !readings->count)
		return NULL;
	count_table_set_interval(&job->table, readings, elapsed - job->last_time);
	job->last_time = elapsed;
	job->latest.count = 0;
	vector_foreach(reading, readings)
		vector_add(&job->latest, *reading);
	if (job->settings->clears) {
		output_text(&job->out, "\033[H\033[2J");
		job->intervals = 0;
	}
	if (!job->settings->run.counters.quiet)
		stat_print_interval(&job->out, &job->settings->style, &job->table, elapsed,
				    job->intervals++);
	output_flush(&job->out);
	return NULL;
}

static struct error *run_shell(const struct host *host, const char *option, const char *line)
{
	struct workload shell = { 0 };

	if (!line)
		return NULL;
	TRY(workload_fork(&shell, host, (char *const[]){ "sh", "-c", (char *)line, NULL },
			  (struct workload_setting){ 0 }));
	TRY(workload_run(&shell, host->signals));
	return workload_exit_code(&shell) ? error_new("the command of %s failed with status %d: %s",
						      option, workload_exit_code(&shell), line) :
					    NULL;
}

/* The table has the last interval, and the readings are totals. */
static void sum_intervals(struct stat_job *job)
{
	struct stat_settings *settings = job->settings;

	vector_foreach(reading, &job->table.previous)
		*reading = (struct reading){ 0 };
	count_table_set_interval(&job->table, &job->latest, job->last_time);
	settings->style.first_field =
		settings->style.separator && !settings->bare_summary ? "summary" : NULL;
	job->in_intervals = false;
}

static struct error *repeat_runs(struct stat_job *job, int *exit_code)
{
	const struct stat_settings *settings = job->settings;
	struct workload workload = { 0 };

	for (int run = 0; (!settings->repeat || run < settings->repeat) && !workload.interrupted_by;
	     run++) {
		TRY(run_shell(&job->sources.host, "--pre", settings->pre));
		if (settings->syncs)
			sync();
		struct error *error = count_run(&settings->run, &job->selectors, &workload);
		*exit_code = workload_exit_code(&workload);
		TRY(error);
		TRY(run_shell(&job->sources.host, "--post", settings->post));
	}

	const struct target_options *target = &settings->run.target;
	bool own_times = settings->run.command && !target->all_cpus && !target->cpus &&
			 !target->pids && !target->tids;
	if (job->in_intervals && settings->summary)
		sum_intervals(job);
	if (!job->in_intervals && !settings->run.counters.quiet)
		stat_print_totals(&job->out, &settings->style, &job->table,
				  own_times ? (u64[]){ workload.user_time, workload.system_time } :
					      NULL);
	return NULL;
}

static struct error *count(struct stat_job *job, struct invocation *invocation)
{
	struct stat_settings *settings = job->settings;
	struct run_options *run = &settings->run;
	SCOPED(control_close) struct control control;
	int cache_level = 0;

	TRY(control_open(&control, settings->control, job->sources.host.notices));
	run->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	if (settings->bpf_programs)
		TRY(choose_bpf_programs(settings));

	bool whole_cpus = !run->target.pids && !run->target.tids &&
			  (run->target.all_cpus || run->target.cpus || !run->command);

	TRY(choose_aggregation(job, &cache_level));
	TRY(check_style(job));
	TRY(check_run(job, whole_cpus));
	TRY(open_event_sources(invocation, &job->sources));
	job->plan = (struct metric_plan){ .sources = &job->sources,
					  .whole_cores = whole_cpus && !run->target.cpus,
					  .ungrouped = settings->ungrouped_metrics,
					  .unshared = settings->unshared_metrics };
	TRY(stat_choose_events(settings, whole_cpus && !settings->by_thread, &job->plan,
			       &job->selectors));
	if (job->table.aggregation != BY_NOTHING && job->table.aggregation != BY_THREAD)
		topology_from_host(&invocation->host, cache_level, &job->table.places);
	TRY(open_output(job));
	TRY(signals_watch(invocation->host.signals, false));
	job->out.signals = invocation->host.signals;

	job->table.unscaled = settings->scale == CHOICE_NO;
	job->table.unmerged = settings->no_merge;
	job->table.merges_cores = settings->merges_cores;
	job->in_intervals = run->interval_ms;
	settings->style.metrics = &job->plan;
	settings->style.subject = job->subject =
		settings->bpf_programs ?
			format_text("'BPF program(s) %s'", settings->bpf_programs) :
			describe_subject(run);
	settings->style.hide_zero_rows = run->all_threads = settings->by_thread && whole_cpus;
	run->output_to_stderr = job->recording && text_equal(job->recording, "-");
	run->is_for_programs = settings->style.separator || settings->style.json;
	run->counters.host = &job->sources.host;
	run->control = &control;
	run->opened = on_opened;
	run->counted = on_counted;
	run->context = job;

	struct error *error = repeat_runs(job, &invocation->exit_code);
	run->control = NULL;
	return error;
}

static char *stored_subject(const struct header *header)
{
	SCOPED(free_scoped) word_list words = { 0 };
	struct cursor line = header->features[FEATURE_CMDLINE];

	if (header->pipe)
		return copy_text("'pipe'");
	for (u32 count = cursor_u32(&line); count && !line.overrun; count--)
		vector_add(&words, cursor_sized_text(&line));
	if (!words.count)
		vector_add(&words, "");
	vector_add(&words, NULL);
	return join_words((char *const *)words.items);
}

static struct error *report(struct stat_job *job, struct invocation *invocation)
{
	struct stat_settings *settings = job->settings;
	SCOPED(recording_close) struct recording recording = { 0 };
	struct stat_file_visitor visitor = { on_counted, job, &job->stored_aggregation,
					     &job->in_intervals };

	TRY(choose_aggregation(job, &visitor.cache_level));
	TRY(check_style(job));
	TRY(open_input(
		invocation,
		&(struct input_settings){ .path = settings->input, .force = settings->force }, 0,
		&recording));
	TRY(open_output(job));
	TRY(stat_file_read(recording.reader, &job->selectors, &job->table, &visitor));
	settings->style.subject = job->subject = stored_subject(recording.header);
	if (!job->in_intervals)
		stat_print_totals(&job->out, &settings->style, &job->table, NULL);
	reader_warn(recording.reader, recording_notices(&recording));
	return NULL;
}

static struct error *run_job(struct invocation *invocation, struct stat_settings *settings,
			     const char *recording,
			     struct error *(*work)(struct stat_job *, struct invocation *))
{
	struct stat_job job = { .settings = settings,
				.invocation = invocation,
				.out.fd = -1,
				.recording = recording,
				.stored_aggregation = BY_NOTHING };
	u64 size;

	job.table.events = &job.selectors;

	struct error *error = work(&job, invocation);
	if (job.writer)
		error = error_first(error, writer_close(job.writer, &size));
	error = error_first(error, output_finish(&job.out));
	close_scoped(&job.out.fd);
	count_table_free(&job.table);
	vector_free(&job.latest);
	selectors_free(&job.selectors);
	vector_free(&job.plan.metrics);
	event_sources_free(&job.sources);
	header_free(&job.header);
	free(job.subject);
	vector_free(&settings->run.counters.bpf_programs);
	return error;
}

static struct error *run_stat(struct invocation *invocation, void *settings)
{
	return run_job(invocation, settings, NULL, count);
}

static struct error *run_record(struct invocation *invocation, void *settings)
{
	return run_job(invocation, settings,
		       ((struct stat_settings *)settings)->output ?: default_recording(), count);
}

static struct error *run_report(struct invocation *invocation, void *settings)
{
	return run_job(invocation, settings, NULL, report);
}

static const struct command record_subcommand = {
	.name = "stat record",
	.summary = "count events, and store the counts in perf.data",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = options,
	.run = run_record,
	.runs_program = true,
};

static const struct command report_subcommand = {
	.name = "stat report",
	.summary = "show the counts that `stat record` stored",
	.options = report_options,
	.run = run_report,
};

const struct command stat_command = {
	.name = "stat",
	.summary = "count events while a program, or the system, runs",
	.arguments = "[record|report] [--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(.repeat = 1, .log_fd = STDERR_FILENO),
	.run = run_stat,
	.runs_program = true,
	.subcommands =
		(const struct command *const[]){ &record_subcommand, &report_subcommand, NULL },
};
