#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/command.h"
#include "cmd/signals.h"
#include "kernel/function_tracer.h"
#include "kernel/target.h"
#include "kernel/tracefs.h"
#include "kernel/workload.h"
#include "render/latency_histogram.h"

#include <fnmatch.h>
#include <poll.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define PAUSE_MS 20

struct ftrace_settings {
	struct target_options target;
	word_list traced, untraced, graphed, ungraphed;
	const char *tracer, *functions, *buffer_size, *function_options, *graph_options;
	int delay_ms, verbosity;
	bool inherits, in_nanoseconds;
};

#define SETTINGS struct ftrace_settings

static const struct option target_options[] = {
	TEXT('p', "pid", target.pids, "LIST", "trace these running processes"),
	TEXT(0, "tid", target.tids, "LIST", "trace these running threads"),
	FLAG('a', "all-cpus", target.all_cpus, "trace the whole system"),
	TEXT('C', "cpu", target.cpus, "LIST", "trace only on these CPUs, as in 0,2-3"),
	FLAG(0, "inherit", inherits, "also trace new threads and children"),
	TEXT('m', "buffer-size", buffer_size, "SIZE", "each CPU's buffer, as in 16M"),
	OPTION(INT, 'D', "delay", delay_ms, "MS", "start tracing after so many milliseconds"),
	OPTION(COUNT, 'v', "verbose", verbosity, NULL, "say where in tracefs the tracer is"),
	{ 0 },
};

static const struct option options[] = {
	{ OPTION_TABLE, .table = target_options },
	TEXT('t', "tracer", tracer, "NAME", "function_graph (default), or function"),
	OPTION(LIST, 'T', "trace-funcs", traced, "PATTERN",
	       "only these functions; implies -t function"),
	OPTION(LIST, 'N', "notrace-funcs", untraced, "PATTERN", "not these; implies the same"),
	OPTION(LIST, 'G', "graph-funcs", graphed, "PATTERN", "only these, and what they call"),
	OPTION(LIST, 'g', "nograph-funcs", ungraphed, "PATTERN", "not these, nor what they call"),
	TEXT(0, "func-opts", function_options, "LIST", "call-graph, irq-info"),
	TEXT(0, "graph-opts", graph_options, "LIST",
	     "nosleep-time, noirqs, verbose, thresh=US, depth=N"),
	OPTION(TEXT_IF_ANY, 'F', "funcs", functions, "PATTERN",
	       "list the functions that can be traced"),
	{ 0 },
};

static const struct option latency_options[] = {
	{ OPTION_TABLE, .table = target_options },
	OPTION(LIST, 'T', "trace-funcs", traced, "PATTERN", "the function to time"),
	FLAG('n', "use-nsec", in_nanoseconds, "count in nanoseconds"),
	{ OPTION_LACKING, 'b', "use-bpf", .help = "Leave it out." },
	{ 0 },
};

struct tracing {
	struct invocation *invocation;
	const SETTINGS *settings;
	struct latency_histogram *histogram; /* NULL to print the lines */
	char *tracefs;
	tracer_setting_vector plan;
	struct workload workload;
	struct target target;
	struct function_tracer tracer;
	struct output unread;
	u64 losses;
};

static void plan_functions(struct tracing *tracing, const word_list *patterns, const char *file)
{
	vector_foreach(pattern, patterns)
		vector_add(&tracing->plan,
			   (struct tracer_setting){ file, copy_text(*pattern), true,
						    text_starts(file, "set_graph") });
}

static struct error *plan_options(struct tracing *tracing, const char *list, bool of_graph)
{
	static const struct {
		bool of_graph;
		const char *word, *file, *value; /* NULL for a number that is given */
	} known[] = {
		{ false, "call-graph", "options/func_stack_trace", "1" },
		{ false, "irq-info", "options/irq-info", "1" },
		{ true, "nosleep-time", "options/sleep-time", "0" },
		{ true, "noirqs", "options/funcgraph-irqs", "0" },
		{ true, "verbose", "options/funcgraph-proc", "1" },
		{ true, "verbose", "options/funcgraph-abstime", "1" },
		{ true, "verbose", "options/latency-format", "1" },
		{ true, "thresh", "tracing_thresh" },
		{ true, "depth", "max_graph_depth" },
	};
	SCOPED(text_vector_free) text_vector words = { 0 };
	u64 number;

	text_split(list ?: "", ",", &words);
	vector_foreach(word, &words) {
		char *value = *word;
		const char *name = strsep(&value, "=");
		size_t before = tracing->plan.count;

		for (size_t i = 0; i < ARRAY_SIZE(known); i++)
			if (known[i].of_graph == of_graph && !strcasecmp(name, known[i].word) &&
			    (known[i].value ? !value : value && text_to_u64(value, 10, &number)))
				vector_add(
					&tracing->plan,
					(struct tracer_setting){ known[i].file,
								 copy_text(known[i].value ?: value),
								 .is_global = of_graph });
		if (tracing->plan.count == before)
			return error_usage("--%s-opts does not take '%s%s%s'",
					   of_graph ? "graph" : "func", name, value ? "=" : "",
					   value ?: "");
	}
	return NULL;
}

/* In words of 32 bits, the highest first. */
static char *mask_of(const int_vector *cpus)
{
	AUTO_OUTPUT struct output mask = { 0 };

	for (int word = *vector_last(cpus) / 32; word >= 0; word--) {
		u32 bits = 0;

		vector_foreach(cpu, cpus)
			bits |= *cpu / 32 == word ? 1U << *cpu % 32 : 0;
		output_printf(&mask, "%s%x", mask.length ? "," : "", bits);
	}
	return copy_text(output_string(&mask));
}

static struct error *plan_target(struct tracing *tracing)
{
	const struct host *host = &tracing->invocation->host;
	const SETTINGS *settings = tracing->settings;
	u64 size;

	TRY(target_resolve(host, &settings->target, tracing->workload.pid, &tracing->target));
	if (!tracing->target.whole_cpus && host_ids_are_private(host))
		return error_new("in a container, the tracer knows threads by other ids than sear "
				 "does. Trace from outside it.");
	vector_foreach(thread, &tracing->target.threads)
		if (thread->tid >= 0)
			vector_add(&tracing->plan,
				   (struct tracer_setting){ "set_ftrace_pid",
							    format_text("%d", thread->tid), true });
	if (settings->target.cpus)
		vector_add(&tracing->plan,
			   (struct tracer_setting){ "tracing_cpumask",
						    mask_of(&tracing->target.cpus) });
	vector_add(&tracing->plan,
		   (struct tracer_setting){ "options/function-fork",
					    copy_text(settings->inherits ? "1" : "0") });
	if (settings->buffer_size && (!text_to_size(settings->buffer_size, &size) || size < KIB))
		return error_usage("-m takes a size from 1K on, not '%s'", settings->buffer_size);
	if (settings->buffer_size)
		vector_add(&tracing->plan,
			   (struct tracer_setting){ "buffer_size_kb",
						    format_text("%llu", size / KIB) });
	return NULL;
}

static struct error *plan_tracer(struct tracing *tracing, const char **name)
{
	const SETTINGS *settings = tracing->settings;
	bool for_graph = tracing->histogram || settings->graphed.count ||
			 settings->ungraphed.count || settings->graph_options;
	bool for_function =
		settings->traced.count || settings->untraced.count || settings->function_options;

	*name = settings->tracer ?: for_graph || !for_function ? "function_graph" : "function";
	if (!text_equal(*name, "function") && !text_equal(*name, "function_graph"))
		return error_usage("the tracers are function and function_graph, not '%s'", *name);
	if (text_equal(*name, "function") ? for_graph : !!settings->function_options)
		return error_usage("-G, -g and --graph-opts are for function_graph, and "
				   "--func-opts is for function");
	if (tracing->histogram && !settings->traced.count)
		return error_usage("name the function to time with -T");
	if (settings->delay_ms < 0)
		return error_usage("--delay cannot be negative");
	plan_functions(tracing, &settings->traced, "set_ftrace_filter");
	plan_functions(tracing, &settings->untraced, "set_ftrace_notrace");
	plan_functions(tracing, &settings->graphed, "set_graph_function");
	plan_functions(tracing, &settings->ungraphed, "set_graph_notrace");
	vector_add(&tracing->plan, (struct tracer_setting){ "options/irq-info", copy_text("0") });
	if (tracing->histogram)
		vector_add(&tracing->plan,
			   (struct tracer_setting){ "options/funcgraph-tail", copy_text("1") });
	TRY(plan_options(tracing, settings->function_options, false));
	return plan_options(tracing, settings->graph_options, true);
}

/* The line ends in "|  NAME();", or in "}" and a comment with the name. The kernel gives the tracer
 * every function that is patched, which may for a moment be more than were asked for. */
static bool ends_chosen_function(const word_list *patterns, const char *line)
{
	const char *start = strchr(line, '|') ?: "";

	start += strspn(start, "| }/*");

	AUTO_FREE char *name = copy_text_part(start, strcspn(start, "( "));
	vector_foreach(pattern, patterns)
		if (strpbrk(*pattern, ": ") || !fnmatch(*pattern, name, 0))
			return true;
	return false;
}

static void take_lines(struct tracing *tracing)
{
	struct output *unread = &tracing->unread, *out = tracing->invocation->out;
	char *line = unread->data;

	for (char *end; (end = memchr(line, '\n', (size_t)(unread->data + unread->length - line)));
	     line = end + 1) {
		*end = '\0';
		if (text_starts(line, "CPU:") && strstr(line, "[LOST"))
			tracing->losses++;
		if (!tracing->histogram) {
			output_printable(out, line);
			output_char(out, '\n');
		} else if (ends_chosen_function(&tracing->settings->traced, line)) {
			latency_histogram_add(tracing->histogram, line);
		}
	}
	unread->length -= (size_t)(line - unread->data);
	memmove(unread->data, line, unread->length);
}

/* False if there was nothing. */
static bool read_trace(struct tracing *tracing)
{
	ssize_t got =
		read(tracing->tracer.pipe, output_room(&tracing->unread, READ_SIZE), READ_SIZE);

	tracing->unread.length += (size_t)MAX(got, 0);
	take_lines(tracing);
	return got > 0;
}

static bool is_over(struct tracing *tracing)
{
	const struct invocation *invocation = tracing->invocation;

	if (workload_take_signals(&tracing->workload, invocation->host.signals) ||
	    invocation->out->failure)
		return true;
	if (invocation->words.count)
		return workload_has_ended(&tracing->workload);
	return tracing->target.attached && !target_is_alive(&invocation->host, &tracing->target);
}

static struct error *follow(struct tracing *tracing)
{
	const struct signal_watch *signals = tracing->invocation->host.signals;
	struct pollfd fds[] = { { signals->stops, POLLIN }, { signals->events, POLLIN } };
	u64 start = clock_now() + (u64)tracing->settings->delay_ms * NS_PER_MS;
	bool is_on = !tracing->settings->delay_ms;

	TRY(function_tracer_switch(&tracing->tracer, is_on));
	if (tracing->workload.pid)
		TRY(workload_start(&tracing->workload));
	while (!is_over(tracing)) {
		if (!is_on && (is_on = clock_now() >= start))
			TRY(function_tracer_switch(&tracing->tracer, true));
		if (read_trace(tracing))
			continue;
		output_flush(tracing->invocation->out);
		poll(fds, ARRAY_SIZE(fds), is_on ? PAUSE_MS : 1);
	}
	TRY(function_tracer_switch(&tracing->tracer, false));
	while (!tracing->invocation->out->failure && read_trace(tracing))
		;
	return NULL;
}

static struct error *list_functions(const struct tracing *tracing)
{
	AUTO_FREE char *path = format_text("%s/available_filter_functions", tracing->tracefs);
	AUTO_FREE char *text = file_read(path, NULL);
	const char *pattern = *tracing->settings->functions ? tracing->settings->functions : "*";

	if (!text)
		return error_system("cannot read %s", path);
	for (char *rest = text, *line; (line = text_next_line(&rest));) {
		AUTO_FREE char *name = copy_text_part(line, strcspn(line, " "));

		if (!fnmatch(pattern, name, 0))
			output_printf(tracing->invocation->out, "%s\n", line);
	}
	return NULL;
}

static struct error *trace(struct tracing *tracing)
{
	struct invocation *invocation = tracing->invocation;
	const char *name;

	TRY(plan_tracer(tracing, &name));
	TRY(tracefs_find(&invocation->host, &tracing->tracefs));
	TRY(function_tracer_check(tracing->tracefs,
				  tracing->settings->functions ? "function" : name));
	if (tracing->settings->functions)
		return list_functions(tracing);
	TRY(signals_watch(invocation->host.signals, false));
	invocation->out->signals = invocation->host.signals;
	if (invocation->words.count)
		TRY(workload_fork(&tracing->workload, &invocation->host,
				  (char *const *)invocation->words.items,
				  (struct workload_setting){ 0 }));
	TRY(plan_target(tracing));
	TRY(function_tracer_open(&tracing->tracer, tracing->tracefs, name, &tracing->plan));
	if (tracing->settings->verbosity)
		notice(invocation->host.notices, "Tracing in %s", tracing->tracer.directory);

	AUTO_FREE char *heading =
		tracing->histogram ? NULL : file_read_value("%s/trace", tracing->tracer.directory);
	if (heading)
		output_printf(invocation->out, "%s\n", heading);
	output_flush(invocation->out);
	TRY(follow(tracing));
	if (tracing->histogram)
		latency_histogram_print(invocation->out, tracing->histogram);
	output_flush(invocation->out);
	if (tracing->losses)
		notice(invocation->host.notices,
		       "Warning: calls were lost at %llu places. Trace fewer functions, or give a "
		       "larger -m.",
		       tracing->losses);
	return NULL;
}

static struct error *run_tracing(struct invocation *invocation, const SETTINGS *settings,
				 struct latency_histogram *histogram)
{
	struct tracing tracing = { invocation, settings, histogram };
	struct error *error = trace(&tracing);

	invocation->only_reads = true;
	function_tracer_close(&tracing.tracer);
	workload_stop(&tracing.workload);
	invocation->exit_code = error ? 0 : workload_exit_code(&tracing.workload);
	target_free(&tracing.target);
	vector_foreach(setting, &tracing.plan)
		free(setting->value);
	vector_free(&tracing.plan);
	output_free(&tracing.unread);
	free(tracing.tracefs);
	return error;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	return run_tracing(invocation, settings, NULL);
}

static struct error *run_latency(struct invocation *invocation, void *settings)
{
	return run_tracing(invocation, settings,
			   &(struct latency_histogram){ ((SETTINGS *)settings)->in_nanoseconds });
}

#define ARGUMENTS "[--] [COMMAND [ARGUMENTS]]"

static const struct command ftrace_trace = {
	"ftrace trace", "print each call of the kernel's functions",
	ARGUMENTS,	options,
	.run = run,	.runs_program = true
};
static const struct command ftrace_latency = {
	"ftrace latency",   "show how long the calls of one function take",
	ARGUMENTS,	    latency_options,
	.run = run_latency, .runs_program = true
};

const struct command ftrace_command = {
	.name = "ftrace",
	.summary = "trace the kernel's functions, or time one",
	.arguments = "[trace|latency] " ARGUMENTS,
	.options = options,
	DEFAULTS(0),
	.run = run,
	.subcommands = (const struct command *const[]){ &ftrace_trace, &ftrace_latency, NULL },
	.runs_program = true,
};
