#include "base/clock.h"
#include "base/text.h"
#include "capture/capture.h"
#include "capture/plan.h"
#include "cmd/events.h"
#include "kernel/ring.h"

#include <unistd.h>

#define MAX_ZSTD_LEVEL 22
#define MAX_RING_SIZE (1024 * MIB)

struct record_settings {
	struct capture_options capture;
	word_list events;
	const char *frequency, *period, *stacks, *ring_size, *zstd_level, *clock, *debuginfod;
	bool default_stacks, strict_frequency, no_cache, no_inherit;
	bool data, cpu, identifier, weight, physical, data_page_size, code_page_size;
};

#define SETTINGS struct record_settings

static const struct option options[] = {
	INCLUDE(event_options, events),
	TEXT('p', "pid", capture.target.pids, "LIST", "record these running processes"),
	TEXT('t', "tid", capture.target.tids, "LIST", "record these running threads"),
	FLAG('a', "all-cpus", capture.target.all_cpus, "record the whole system"),
	TEXT('C', "cpu", capture.target.cpus, "LIST", "record on these CPUs, as in 0,2-3"),
	FLAG('i', "no-inherit", no_inherit, "leave out new threads and children"),
	TEXT('F', "freq", frequency, "HZ", "samples a second (4000, or 1000 with -g), or max"),
	FLAG(0, "strict-freq", strict_frequency, "fail if the kernel allows fewer"),
	TEXT('c', "count", period, "N", "sample every Nth event"),
	FLAG('g', NULL, default_stacks, "record whole stacks, with or without frame pointers"),
	TEXT(0, "call-graph", stacks, "HOW",
	     "record stacks: unwind[,BYTES] as -g does, fp[,DEPTH] or dwarf[,BYTES]"),
	FLAG('d', "data", data, "record data addresses"),
	FLAG(0, "phys-data", physical, "record physical data addresses"),
	FLAG(0, "data-page-size", data_page_size, "record the size of the data's page"),
	FLAG(0, "code-page-size", code_page_size, "record the size of the code's page"),
	FLAG('W', "weight", weight, "record the weight that the PMU gives a sample"),
	FLAG(0, "sample-cpu", cpu, "record the CPU"),
	FLAG(0, "sample-identifier", identifier, "record the event's id in a fixed place"),
	CHOICE('T', "timestamp", capture.time, "record the time (default)"),
	CHOICE('P', "period", capture.store_period, "record the period even when it is fixed"),
	FLAG(0, "switch-events", capture.switch_events, "record context switches"),
	TEXT('k', "clockid", clock, "CLOCK",
	     "take times from monotonic, monotonic_raw, realtime, boottime or tai"),
	OPTION(INT, 'D', "delay", capture.delay_ms, "MS",
	       "start sampling after so many milliseconds"),
	TEXT('m', "mmap-pages", ring_size, "SIZE", "each CPU's buffer, in pages or as in 4M"),
	TEXT('o', "output", capture.output, "FILE",
	     "the recording: perf.data, or - for standard output"),
	OPTION(ATTACHED_TEXT, 'z', "compression-level", zstd_level, "N",
	       "compress with zstd, at level 1 to 22"),
	FLAG('N', "no-buildid-cache", no_cache, "keep no copies of the binaries"),
	FLAG('B', "no-buildid", capture.no_build_ids, "record no build ids either"),
	OPTION(ATTACHED_TEXT, 0, "debuginfod", debuginfod, "URL",
	       "add debug files from this server, or from DEBUGINFOD_URLS, to the cache"),
	FLAG('q', "quiet", capture.quiet, "say nothing unless samples were lost"),
	OPTION(COUNT, 'v', "verbose", capture.verbosity, NULL, "twice: print each event's attr"),
	{ 0 },
};

static struct error *parse_rate(struct record_settings *settings, const struct host *host)
{
	struct capture_options *capture = &settings->capture;
	u64 most = (u64)host_setting(host, "perf_event_max_sample_rate", INT32_MAX);

	if (settings->frequency && settings->period)
		return error_usage("-F and -c both set the rate. Choose one.");
	if (settings->period &&
	    (!text_to_u64(settings->period, 0, &capture->period) || !capture->period))
		return error_usage("-c takes a number above 0, not '%s'", settings->period);
	if (settings->frequency && !strcasecmp(settings->frequency, "max"))
		capture->frequency = most;
	else if (settings->frequency &&
		 (!text_to_u64(settings->frequency, 10, &capture->frequency) ||
		  !capture->frequency))
		return error_usage("-F takes a number above 0 or 'max', not '%s'",
				   settings->frequency);
	capture->most_frequency = most;
	if (capture->frequency <= most)
		return NULL;
	if (settings->strict_frequency)
		return error_new("kernel.perf_event_max_sample_rate allows %llu samples a second. "
				 "Lower -F, or raise that with sysctl.",
				 most);
	if (!capture->quiet)
		notice("Note: kernel.perf_event_max_sample_rate allows %llu samples a second, so "
		       "that is the rate. Raise it with sysctl for more.",
		       most);
	capture->frequency = most;
	return NULL;
}

static struct error *parse_ring_size(const char *text, size_t *size)
{
	u64 wanted;

	if (text_to_u64(text, 10, &wanted) && wanted <= MAX_RING_SIZE)
		wanted *= ring_page_size();
	else if (!text_to_size(text, &wanted))
		wanted = 0;
	if (!wanted || wanted > MAX_RING_SIZE)
		return error_usage(
			"-m takes a number of pages, or a size such as 4M, up to 1G; not '%s'",
			text);
	for (*size = ring_page_size(); *size < wanted;)
		*size *= 2;
	return NULL;
}

static u64 extra_fields(const struct record_settings *settings)
{
	return (settings->data ? PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC : 0) |
	       (settings->cpu ? PERF_SAMPLE_CPU : 0) |
	       (settings->identifier ? PERF_SAMPLE_IDENTIFIER : 0) |
	       (settings->weight ? PERF_SAMPLE_WEIGHT_STRUCT : 0) |
	       (settings->physical ? PERF_SAMPLE_PHYS_ADDR : 0) |
	       (settings->data_page_size ? PERF_SAMPLE_DATA_PAGE_SIZE : 0) |
	       (settings->code_page_size ? PERF_SAMPLE_CODE_PAGE_SIZE : 0);
}

static struct error *parse_output(struct record_settings *settings)
{
	struct capture_options *capture = &settings->capture;
	const char *level = settings->zstd_level;

	if (level && (!text_to_int(*level ? level : "1", &capture->zstd_level) ||
		      capture->zstd_level < 0 || capture->zstd_level > MAX_ZSTD_LEVEL))
		return error_usage("the compression level is a number from 1 to %d, not '%s'",
				   MAX_ZSTD_LEVEL, level);
	capture->output = capture->output ?: default_recording();
	if (text_equal(capture->output, "-") && isatty(STDOUT_FILENO))
		return error_usage("-o - would write binary data to the terminal. Pipe it to `sear "
				   "report -i -`, or name a file.");
	return NULL;
}

static struct error *parse_stack_mode(void *stacks, const char *text)
{
	return stack_choice_parse(text, stacks);
}

static struct error *parse_copy_size(void *stacks, const char *text)
{
	AUTO_FREE char *with_method = format_text("dwarf,%s", text);
	struct stack_choice sized = { 0 };

	TRY(stack_choice_parse(with_method, &sized));
	((struct stack_choice *)stacks)->copy_size = sized.copy_size;
	return NULL;
}

static struct error *parse_build_id_mode(void *own_settings, const char *text)
{
	struct record_settings *settings = own_settings;

	if (!strcasecmp(text, "no-cache"))
		settings->no_cache = true;
	else if (!strcasecmp(text, "skip"))
		settings->capture.no_build_ids = true;
	else if (strcasecmp(text, "cache") != 0 && strcasecmp(text, "mmap") != 0)
		return error_new("it must be cache, no-cache, skip or mmap");
	return NULL;
}

static struct error *check_settings(struct record_settings *settings,
				    const struct invocation *invocation)
{
	struct capture_options *capture = &settings->capture;

	TRY(parse_rate(settings, &invocation->host));
	TRY(parse_output(settings));
	TRY(config_parse(invocation, "record.build-id", parse_build_id_mode, settings));
	if (settings->default_stacks) {
		capture->stacks.method = STACKS_UNWIND;
		TRY(config_parse(invocation, "call-graph.record-mode", parse_stack_mode,
				 &capture->stacks));
		TRY(config_parse(invocation, "record.call-graph", parse_stack_mode,
				 &capture->stacks));
	}
	TRY(config_parse(invocation, "call-graph.dump-size", parse_copy_size, &capture->stacks));
	if (settings->stacks)
		TRY(stack_choice_parse(settings->stacks, &capture->stacks));
	if (settings->ring_size)
		TRY(parse_ring_size(settings->ring_size, &capture->ring_size));
	capture->has_clock = settings->clock;
	if (settings->clock && !clock_parse(settings->clock, &capture->clock))
		return error_usage("'%s' is not a clock. Use monotonic, monotonic_raw, realtime, "
				   "boottime or tai.",
				   settings->clock);
	if (capture->delay_ms < 0)
		return error_usage("a negative --delay is not supported");
	capture->extra_fields = extra_fields(settings);
	capture->inherit = settings->no_inherit ? CHOICE_NO : CHOICE_UNSET;
	capture->cache = settings->no_cache ? NULL : invocation->cache;
	capture->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	capture->argv = invocation->argv;
	capture->debuginfod = debuginfod_choice(invocation, settings->debuginfod);
	return configured_cache_limit(invocation, &capture->cache_limit);
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct record_settings *settings = own_settings;
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(selectors_free) selector_vector selectors = { 0 };

	TRY(check_settings(settings, invocation));
	TRY(open_event_sources(invocation, &sources));
	TRY(parse_event_options(&sources, &settings->events, &selectors));
	vector_foreach(selector, &selectors)
		if (selector->tool)
			return error_usage("%s cannot be sampled. Use it with `sear stat`.",
					   selector->name);
	if (!selectors.count) {
		TRY(events_parse(&sources, "cycles", &selectors));
		vector_foreach(selector, &selectors)
			selector->most_precise = true;
	}

	struct capture_options capture = settings->capture;
	capture.sources = &sources;
	capture.selectors = &selectors;
	/* Snapshots of live stacks, and jitdump files, must be timed by the same clock as the
	 * samples. */
	if (!capture.has_clock && plan_uses(&capture, STACKS_UNWIND)) {
		capture.has_clock = true;
		capture.clock = CLOCK_MONOTONIC;
	}
	return capture_run(&capture, &invocation->exit_code);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a program, or running processes, into perf.data",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.runs_program = true,
};
