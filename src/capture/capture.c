#include "capture/capture.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/pipeline.h"
#include "capture/plan.h"
#include "capture/sampler.h"
#include "capture/stack_rewriter.h"
#include "kernel/census.h"
#include "kernel/describe.h"
#include "kernel/workload.h"
#include "perfdata/sample.h"
#include "replay/notes.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* A record reaches the file after two more rounds and a flush, which must stay well within a
 * second. */
#define ROUND_INTERVAL_MS 100
/* After a task record, more usually follow; they are left to gather for this long. */
#define TASK_PAUSE_MS 1
/* A deep stack is read from the live thread, the sooner after its sample the better. */
#define UNWINDING_INTERVAL_MS 20
#define SNAPSHOT_INTERVAL_MS 4

struct capture {
	const struct capture_options *options;
	const struct host *host;
	struct workload workload;
	struct target target;
	struct sampler sampler;
	struct header header, live; /* as stored, and as the kernel writes the samples */
	struct writer *writer;
	struct keeper *keeper;
	struct pipeline *pipeline;
	struct output records;
	bool unwinds;
	u64 enable_at; /* with a delay, until it has passed */
	u64 lost_task_records;
};

static void append_compact(void *context, struct output *records, const struct record *record)
{
	const struct capture *capture = context;

	record_append_compact(records, &capture->live, &capture->header, record);
}

static void drain(struct capture *capture, bool *had_tasks)
{
	size_t start = capture->records.length;

	output_room(&capture->records, 1);
	ring_set_drain(&capture->sampler.tasks, &capture->records, NULL);
	*had_tasks = capture->records.length > start;
	keeper_hold(capture->keeper, &capture->records);
	ring_set_drain(&capture->sampler.samples, &capture->records,
		       capture->unwinds ? &(struct ring_filter){ append_compact, capture } : NULL);
	pipeline_put(capture->pipeline, &capture->records);
}

static bool samples_kernel(const struct perf_event_attr *attr)
{
	return !attr->exclude_kernel;
}

static void take_census(struct capture *capture)
{
	struct census census = { capture->host, capture->header.events.items[0],
				 &capture->records };

	if (header_any(&capture->header, samples_kernel)) {
		if (census_kernel(&census)) {
			keeper_store_kernel(capture->keeper);
		} else if (!capture->options->quiet) {
			notice("Note: kernel.kptr_restrict hides the kernel's addresses, so its "
			       "samples will have no names. Run as root, or set it to 0.");
		}
	}
	if (capture->target.attached || capture->target.whole_cpus)
		census_target(&census, &capture->target);
	else
		census_name(&census, capture->workload.pid, WORKLOAD_WAITING_NAME);
	record_end(&capture->records, record_begin(&capture->records, RECORD_FINISHED_INIT, 0));
}

static u64 round_interval(const struct capture *capture)
{
	if (!capture->unwinds)
		return ROUND_INTERVAL_MS;
	return pipeline_wants_rounds(capture->pipeline) ? SNAPSHOT_INTERVAL_MS :
							  UNWINDING_INTERVAL_MS;
}

static void wait_for_records(struct capture *capture, int signals, bool pause_tasks)
{
	struct ring_set *sets[] = { &capture->sampler.samples, &capture->sampler.tasks };
	AUTO_VECTOR(struct pollfd) fds = { 0 };
	u64 timeout = pause_tasks ? TASK_PAUSE_MS : round_interval(capture), now = clock_now();
	size_t set_count = pause_tasks ? 1 : 2, at = 0;

	if (capture->enable_at)
		timeout = MIN(timeout,
			      (capture->enable_at - MIN(now, capture->enable_at)) / NS_PER_MS + 1);
	for (size_t set = 0; set < set_count; set++)
		for (size_t ring = 0; ring < sets[set]->target->cpus.count; ring++)
			vector_add(&fds,
				   (struct pollfd){ .fd = ring_set_watched_fd(sets[set], ring),
						    .events = POLLIN });
	vector_add(&fds, (struct pollfd){ .fd = signals, .events = POLLIN });
	poll(fds.items, fds.count, (int)timeout);
	for (size_t set = 0; set < set_count; set++)
		for (size_t ring = 0; ring < sets[set]->target->cpus.count; ring++)
			sets[set]->watched[ring] +=
				!!(fds.items[at++].revents & (POLLHUP | POLLERR));
}

static bool is_over(struct capture *capture)
{
	if (pipeline_has_failed(capture->pipeline))
		return true;
	if (capture->options->command)
		return workload_has_ended(&capture->workload);
	return capture->target.attached && !target_is_alive(capture->host, &capture->target);
}

static struct error *record_until_over(struct capture *capture, int signals)
{
	const struct capture_options *options = capture->options;
	bool had_tasks = false;

	/* Tracking starts before the census, so that nothing falls between the two. */
	if (!capture->sampler.tracker.attr.enable_on_exec)
		ring_set_enable(&capture->sampler.tasks, true);
	take_census(capture);
	drain(capture, &had_tasks);
	if (options->delay_ms)
		capture->enable_at = clock_now() + (u64)options->delay_ms * NS_PER_MS;
	else if (!capture->sampler.tracker.attr.enable_on_exec)
		ring_set_enable(&capture->sampler.samples, true);
	if (options->command)
		TRY(workload_start(&capture->workload));

	while (!workload_take_signals(&capture->workload, signals) && !is_over(capture)) {
		wait_for_records(capture, signals, had_tasks);
		if (capture->enable_at && clock_now() >= capture->enable_at) {
			capture->enable_at = 0;
			ring_set_enable(&capture->sampler.samples, true);
		}
		drain(capture, &had_tasks);
	}
	return NULL;
}

static void summarise(struct capture *capture, const struct capture_totals *totals, u64 size)
{
	if (!capture->options->quiet) {
		notice("[ sear record: Captured and wrote %.3f MB %s (%llu samples) ]",
		       (double)size / MIB, capture->options->output, totals->samples);
		pipeline_note(capture->pipeline);
	}
	note_losses(totals->samples, totals->lost, totals->throttles);
	if (capture->lost_task_records)
		notice("Warning: %llu records of processes and mappings were lost, so some names "
		       "may be missing or wrong. Record on a less busy machine, or under `nice -n "
		       "-10`.",
		       capture->lost_task_records);
}

static struct error *finish(struct capture *capture, bool started)
{
	struct capture_totals totals = { 0 };
	struct error *error = NULL;
	bool had_tasks;
	u64 size;

	if (capture->pipeline) {
		ring_set_enable(&capture->sampler.samples, false);
		capture->lost_task_records =
			sampler_add_losses(&capture->sampler, &capture->header, &capture->records);
		drain(capture, &had_tasks);
		error = pipeline_finish(capture->pipeline, &totals);
	}
	/* The copies are done before the output ends, for the sake of whoever reads a pipe. */
	struct error *uncached = keeper_finish(capture->keeper);
	error = error_first(error, writer_close(capture->writer, &size));
	if (error)
		error = error_advise(error, "Recording has stopped. What was written before is "
					    "whole; make room, or choose another place with -o.");
	else if (started)
		summarise(capture, &totals, size);
	if (uncached && !capture->options->quiet)
		notice("Note: %s. Names will last only as long as the binaries stay as they are; "
		       "set PERF_BUILDID_DIR, or pass -N.",
		       uncached->message);
	error_free(uncached);
	return error;
}

static struct error *run(struct capture *capture)
{
	const struct capture_options *options = capture->options;

	if (options->command)
		TRY(workload_fork(&capture->workload, options->command,
				  text_equal(options->output, "-")));
	AUTO_CLOSE int signals = workload_watch_signals();
	TRY(target_resolve(capture->host, &options->target, capture->workload.pid,
			   &capture->target));
	TRY(sampler_open(&capture->sampler, options, &capture->target));
	sampler_describe(&capture->sampler, &capture->header, true);
	sampler_describe(&capture->sampler, &capture->live, false);
	capture->unwinds = plan_uses(options, STACKS_UNWIND);
	if (options->verbosity > 1)
		vector_foreach(event, &capture->header.events)
			attr_show(&(*event)->attr);
	describe_tracepoints(options->sources->tracefs, options->selectors, &capture->header);
	describe_host(capture->host, event_sources_pmus(options->sources), options->argv,
		      &capture->header);
	if (options->has_clock)
		describe_clock(options->clock, &capture->header);
	TRY(keeper_new(options, &capture->keeper));
	TRY(writer_open(options->output, &capture->header, options->zstd_level, &capture->writer));

	struct error *error =
		pipeline_start(options, &capture->live, &capture->header, capture->writer, capture->keeper, &capture->pipeline) ?:
			record_until_over(capture, signals);
	return error_first(error, finish(capture, !error));
}

struct error *capture_run(const struct capture_options *options, int *exit_code)
{
	struct capture capture = { .options = options, .host = &options->sources->host };
	struct error *error = run(&capture);

	workload_stop(&capture.workload);
	*exit_code = workload_exit_code(&capture.workload);
	pipeline_free(capture.pipeline);
	sampler_close(&capture.sampler);
	target_free(&capture.target);
	header_free(&capture.header);
	header_free(&capture.live);
	keeper_free(capture.keeper);
	output_free(&capture.records);
	return error;
}
