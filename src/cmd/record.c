#include "cmd/record.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/plan.h"
#include "capture/recorder.h"
#include "perfdata/header.h"

#include <unistd.h>

#define MAX_ZSTD_LEVEL 22
#define SWITCH_FREQUENCY 1000

#define SETTINGS struct record_settings

const struct option record_options[] = {
	INCLUDE(sampling_options, sampling),
	TEXT(0, "call-graph", sampling.stacks, "HOW",
	     "record stacks: unwind[,BYTES] as -g does, fp[,DEPTH], dwarf[,BYTES] or lbr"),
	FLAG('d', "data", data, "record data addresses"),
	FLAG(0, "phys-data", physical, "record physical data addresses"),
	FLAG(0, "data-page-size", data_page_size, "record the size of the data's page"),
	FLAG(0, "code-page-size", code_page_size, "record the size of the code's page"),
	FLAG('W', "weight", weight, "record the weight that the PMU gives a sample"),
	FLAG(0, "sample-cpu", cpu, "record the CPU"),
	FLAG(0, "sample-identifier", identifier, "record the event's id in a fixed place"),
	CHOICE('T', "timestamp", sampling.capture.time, "record the time (default)"),
	CHOICE('P', "period", sampling.capture.store_period,
	       "record the period even when it is fixed"),
	FLAG('b', "branch-any", any_branches, "record the latest taken branches with each sample"),
	TEXT('j', "branch-filter", branches, "LIST",
	     "only some: any, any_call, any_ret, call, ind_call, ind_jmp, cond; u, k; save_type"),
	FLAG(0, "wall", sampling.capture.wall,
	     "record all of each thread's time, also blocked or waiting for a CPU; implies -g"),
	FLAG(0, "off-cpu", sampling.capture.off_cpu,
	     "add an event, offcpu-time, for the time that threads are blocked"),
	FLAG(0, "latency", sampling.capture.switch_events,
	     "record what `report --latency` needs: context switches"),
	FLAG(0, "switch-events", sampling.capture.switch_events, "record context switches"),
	TEXT('k', "clockid", clock, "CLOCK",
	     "take times from monotonic, monotonic_raw, realtime, boottime or tai"),
	OPTION(INT, 'D', "delay", sampling.capture.delay_ms, "MS",
	       "start sampling after so many milliseconds"),
	TEXT('o', "output", sampling.capture.output, "FILE",
	     "the recording: perf.data, or - for standard output"),
	OPTION(ATTACHED_TEXT, 'z', "compression-level", zstd_level, "N",
	       "compress with zstd, at level 1 to 22"),
	FLAG('N', "no-buildid-cache", no_cache, "keep no copies of the binaries"),
	FLAG('B', "no-buildid", sampling.capture.no_build_ids, "record no build ids either"),
	OPTION(ATTACHED_TEXT, 0, "debuginfod", debuginfod, "URL",
	       "add debug files from this server, or from DEBUGINFOD_URLS, to the cache"),
	FLAG('q', "quiet", sampling.capture.quiet, "say nothing unless samples were lost"),
	OPTION(COUNT, 'v', "verbose", sampling.capture.verbosity, NULL,
	       "twice: print each event's attr"),
	{ 0 },
};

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
	struct capture_options *capture = &settings->sampling.capture;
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

static struct error *parse_build_id_mode(void *own_settings, const char *text)
{
	struct record_settings *settings = own_settings;

	if (!strcasecmp(text, "no-cache"))
		settings->no_cache = true;
	else if (!strcasecmp(text, "skip"))
		settings->sampling.capture.no_build_ids = true;
	else if (strcasecmp(text, "cache") != 0 && strcasecmp(text, "mmap") != 0)
		return error_new("it must be cache, no-cache, skip or mmap");
	return NULL;
}

static struct error *check_settings(struct record_settings *settings,
				    const struct invocation *invocation)
{
	struct capture_options *capture = &settings->sampling.capture;

	TRY(parse_output(settings));
	TRY(config_parse(invocation, "record.build-id", parse_build_id_mode, settings));
	capture->has_clock = settings->clock;
	if (settings->clock && !clock_parse(settings->clock, &capture->clock))
		return error_usage("'%s' is not a clock. Use monotonic, monotonic_raw, realtime, "
				   "boottime or tai.",
				   settings->clock);
	if (capture->delay_ms < 0)
		return error_usage("a negative --delay is not supported");
	if (settings->branches || settings->any_branches)
		TRY(branch_filter_parse(settings->branches ?: "any", &capture->branch_filter));
	capture->extra_fields = extra_fields(settings);
	capture->cache = settings->no_cache ? NULL : invocation->cache;
	capture->command = invocation->words.count ? (char *const *)invocation->words.items : NULL;
	capture->debuginfod = debuginfod_choice(invocation, settings->debuginfod);
	return configured_cache_limit(invocation, &capture->cache_limit);
}

static struct error *check_wall(const struct capture_options *capture)
{
	struct selector *timer = capture->selectors->items;

	if (capture->selectors->count > 1 || !attr_is_clock(&timer->attr) || timer->read_on_sample)
		return error_usage("--wall records time alone. Leave out -e, or use --off-cpu.");
	if (capture->off_cpu)
		return error_usage("--wall has the time that --off-cpu would add. Choose one.");
	if ((timer->stacks.method ?: capture->stacks.method ?: STACKS_UNWIND) != STACKS_UNWIND)
		return error_usage("--wall unwinds its stacks. Leave out --call-graph, or use "
				   "--off-cpu.");
	if (capture->branch_filter ||
	    capture->extra_fields & ~(u64)(PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER))
		return error_usage("a waiting thread has no branches, data addresses or weights. "
				   "Leave those out, or use --off-cpu.");

	free(timer->name);
	timer->name = format_text(WALL_EVENT_NAME "%s", timer->attr.exclude_kernel ? ":u" : "");
	timer->stacks.method = STACKS_UNWIND;
	return NULL;
}

/* The kernel takes a stack at so many of the switches as the rate allows. */
static struct error *add_switch_event(const struct capture_options *capture)
{
	if (capture->target.cpus)
		return error_usage("a thread that waits is on no CPU, so -C cannot go with --wall "
				   "or --off-cpu");
	if (capture->wall)
		TRY(check_wall(capture));
	TRY(events_parse(capture->sources, "context-switches", capture->selectors));

	struct selector *switches = vector_last(capture->selectors);
	switches->stacks.method = STACKS_UNWIND;
	switches->rate_given = true;
	switches->attr.freq = 1;
	switches->attr.sample_freq =
		MIN(capture->frequency ?: SWITCH_FREQUENCY, capture->most_frequency);
	return NULL;
}

struct error *record_run(struct invocation *invocation, void *own_settings)
{
	struct record_settings *settings = own_settings;
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	SCOPED(selectors_free) selector_vector selectors = { 0 };

	TRY(check_settings(settings, invocation));
	TRY(sampling_parse(invocation, &settings->sampling, &sources, &selectors));
	if (settings->sampling.capture.branch_filter &&
	    plan_uses(&settings->sampling.capture, STACKS_BRANCHES))
		return error_usage("-b and --call-graph lbr both need the CPU's branch records. "
				   "Choose one, or use -g for stacks.");
	if (capture_counts_waits(&settings->sampling.capture))
		TRY(add_switch_event(&settings->sampling.capture));
	sampling_choose_clock(&settings->sampling.capture);
	return recorder_run(&settings->sampling.capture, &invocation->exit_code);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a program, or running processes, into perf.data",
	.arguments = "[--] [COMMAND [ARGUMENTS]]",
	.options = record_options,
	DEFAULTS(0),
	.run = record_run,
	.runs_program = true,
};
