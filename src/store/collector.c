#include "store/collector.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/workers.h"
#include "capture/remarks.h"
#include "capture/unsampled.h"
#include "kernel/cgroup_names.h"
#include "profile/aggregator.h"

#include <sys/random.h>
#include <unistd.h>

#define PAUSE_US 50000
/* Ended processes are forgotten at least so often, however long an interval is. */
#define LONGEST_PART (10 * NS_PER_SECOND)

struct collector {
	struct capture *capture;
	const struct collector_options *options;
	struct filter everything;
	struct profile part; /* the samples that are not yet in the batch */
	struct aggregator *aggregator;
	struct cgroup_names cgroups;
	struct unsampled unsampled;
	bool has_told_of_short_tasks, has_told_of_thinning;
	struct remarks remarks;
	text_vector told;
	struct batch batch;
	u64 interval_start, part_start;
	/* Of the batches that have found no room, since the last that did. */
	u64 drops_since;
	struct batch_totals drops;
	struct error *error;
};

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct collector *collector = context;
	const struct task_record *task = (const void *)record;

	if (record->type == PERF_RECORD_FORK && task->pid == task->tid &&
	    collector->capture->options->wall)
		cgroup_names_see_fork(&collector->cgroups, task->pid, task->parent_pid);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	    collector->capture->options->wall)
		cgroup_names_see_exec(&collector->cgroups, task->pid);
	unsampled_see(&collector->unsampled, record, NULL);
	return NULL;
}

/* The store has no CPUs, so the aggregator tells the cgroups apart in their place. */
static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct collector *collector = context;
	struct sample own = *sample;

	if (!sample->tid)
		return NULL;
	unsampled_see(&collector->unsampled, sample->record, sample);
	own.event = collector->capture->header.events.items[sample->event->index];
	own.cpu = (s32)cgroup_names_find(
		&collector->cgroups,
		sample_has(sample, PERF_SAMPLE_CGROUP) ? sample->extra.cgroup : 0, sample->pid);
	if (collector->options->cgroup &&
	    !cgroup_is_within(vector_at(&collector->cgroups.found, own.cpu),
			      collector->options->cgroup))
		return NULL;
	remarks_see(&collector->remarks, sample);
	aggregator_add(collector->aggregator, &own, scene);
	return NULL;
}

static void add_labels(void *context, const struct context *thread, label_vector *labels)
{
	const struct cgroup_name *group =
		vector_at(&((struct cgroup_names *)context)->found, thread->cpu);

	vector_add(labels, (struct label){ "cgroup", group->path });
	vector_add(labels, (struct label){ "unit", group->unit });
	vector_add(labels, (struct label){ "container", group->container });
	vector_add(labels, (struct label){ "pod", group->pod });
}

static void begin_part(struct collector *collector)
{
	const struct header *header = &collector->capture->header;

	collector->part =
		(struct profile){ .options = batch_profile_options(&collector->everything) };
	collector->part.options.needs |= NEED_CPUS | (header_is_wall(header) ? NEED_STATES : 0);
	profile_describe(&collector->part, header, NULL, NULL);
	collector->aggregator = aggregator_new(&collector->part, (struct sample_aids){ 0 });
	collector->part_start = clock_now();
}

/* A binary that has just had samples is likely to be run again, so its names are kept. */
static void end_part(struct collector *collector)
{
	struct pipeline *pipeline = collector->capture->pipeline;
	struct catalog *catalog = pipeline_catalog(pipeline);
	SCOPED(pair_map_free) struct pair_map kept = { 0 };

	vector_foreach(binary, &catalog->binaries)
		binary_refresh(*binary);
	aggregator_finish(collector->aggregator, catalog);
	batch_add(&collector->batch, &collector->part,
		  (struct labeller){ add_labels, &collector->cgroups });
	vector_foreach(frame, &collector->part.frames)
		if (frame->location)
			pair_map_set(&kept,
				     KEY(catalog_find(catalog, frame->location->dso->serial)), 0,
				     KEPT_WHOLE);
	profile_free(&collector->part);
	cgroup_names_forget(&collector->cgroups);
	pipeline_forget(pipeline, &kept);
}

/* Once for each kind, whatever its share. */
static void tell_remarks(struct collector *collector)
{
	vector_foreach(remark, &collector->remarks.list)
		if (!text_vector_has(&collector->told, remark->text)) {
			notice(collector->capture->host->notices, "Note: some of the samples %s",
			       remark->text);
			vector_add(&collector->told, copy_text(remark->text));
		}
	remarks_free(&collector->remarks);

	SCOPED(text_vector_free) text_vector notes = { 0 };
	thinning_take_note(&collector->capture->thinning, &notes);
	if (notes.count && !collector->has_told_of_thinning)
		notice(collector->capture->host->notices, "%s", *notes.items);
	collector->has_told_of_thinning |= notes.count > 0;
}

/* One small batch counts all the drops in a row. Each new count replaces the last. */
static struct error *store_drops(struct collector *collector)
{
	struct batch *batch = &collector->batch;
	struct batch count = { batch->source, collector->drops_since, batch->labels };
	AUTO_FREE char *text = batch_finish(&count, &collector->capture->header, collector->drops);

	return spool_put(collector->options->spool, count.source, count.time, text, true);
}

static void store_batch(struct collector *collector, u64 length)
{
	struct batch *batch = &collector->batch;
	u64 lost = collector->unsampled.lost_in_rings;
	u64 unsampled = unsampled_take(&collector->unsampled, collector->capture);
	struct batch_totals totals = { length / NS_PER_MS, lost, .unsampled = unsampled };
	u64 samples = batch->samples;
	AUTO_FREE char *text = batch_finish(batch, &collector->capture->header, totals);
	struct error *error =
		spool_put(collector->options->spool, batch->source, batch->time, text, false);

	if (totals.unsampled && !collector->has_told_of_short_tasks)
		notice(collector->capture->host->notices,
		       "Note: much CPU time is in no sample. " SHORT_TASKS_ADVICE);
	collector->has_told_of_short_tasks |= totals.unsampled > 0;
	if (error && samples) {
		if (!collector->drops_since)
			notice(collector->capture->host->notices,
			       "Warning: %s. Samples are dropped and counted until there is room.",
			       error->message);
		collector->drops_since = collector->drops_since ?: batch->time;
		collector->drops.dropped += samples;
		collector->drops.milliseconds =
			(batch->time - collector->drops_since) * 1000 + totals.milliseconds;
	}

	/* On a full disk even the count has to wait. */
	struct error *uncounted = collector->drops_since ? store_drops(collector) : NULL;
	if (!error && !uncounted) {
		collector->drops_since = 0;
		collector->drops = (struct batch_totals){ 0 };
	}
	error_free(error_first(error, uncounted));
	sender_wake(collector->options->sender);
}

static void begin_interval(struct collector *collector, u64 start)
{
	collector->interval_start = start;
	collector->batch.time =
		MAX(clock_ns(CLOCK_REALTIME) / NS_PER_SECOND, collector->batch.time + 1);
}

static void *work(void *context)
{
	struct collector *collector = context;
	struct capture *capture = collector->capture;

	begin_interval(collector, clock_now());
	begin_part(collector);
	for (bool over = false; !over;) {
		usleep(PAUSE_US);
		over = capture->over;
		collector->error = pipeline_work(capture->pipeline, over);
		over |= !!collector->error;

		u64 now = clock_now(), length = now - collector->interval_start;
		bool is_due = over || length >= collector->options->interval;
		if (!is_due && now - collector->part_start < LONGEST_PART &&
		    !(open_binaries_are_many(capture->held) &&
		      pipeline_has_much_to_forget(capture->pipeline)))
			continue;
		end_part(collector);
		if (is_due) {
			tell_remarks(collector);
			store_batch(collector, length);
			begin_interval(collector, now);
		}
		if (!over)
			begin_part(collector);
	}
	pipeline_stop(capture->pipeline);
	return NULL;
}

struct error *collector_run(struct capture *capture, const struct collector_options *options)
{
	struct collector collector = { capture, options, .cgroups.host = capture->host,
				       .batch.labels = options->labels };
	u64 *source = &collector.batch.source;
	pthread_t thread;

	if (getrandom(source, sizeof(*source), 0) < 0)
		return error_system("cannot get a random number");
	*source &= INT64_MAX;
	capture_connect(capture, (struct sink){ take_sample, take_record, &collector });
	if (!thread_start(&thread, work, &collector))
		return error_new(NO_THREAD_MESSAGE);

	struct error *error = capture_drain(capture);
	pthread_join(thread, NULL);
	cgroup_names_free(&collector.cgroups);
	text_vector_free(&collector.told);
	return error_first(error, collector.error);
}
