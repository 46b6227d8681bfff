#include "capture/pipeline.h"

#include "base/clock.h"
#include "perfdata/order.h"
#include "replay/chain.h"
#include "replay/machine.h"
#include "replay/notes.h"

#include <stdatomic.h>
#include <unistd.h>

#define FLUSH_INTERVAL (100 * NS_PER_MS)
#define FLUSH_SIZE (256 * KIB)
/* Beyond this the rings are left to fill, and the kernel counts what it has to drop. */
#define MAX_BACKLOG (512 * MIB)

struct pipeline {
	struct header *header;
	struct writer *writer;
	struct keeper *keeper;

	struct queue batches;
	pthread_t thread;
	atomic_size_t backlog;
	atomic_bool failed;
	struct error *error;

	struct order *order;
	struct catalog *catalog;
	struct machine *machine;
	struct blame_list hit;
	u64 last_flush, first_time, last_time;
	u64 samples, lost_records, lost_samples, throttles;
};

static void mark_hit(struct pipeline *pipeline, const struct scene *scene, u8 cpumode, u64 address)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	const struct binary *binary = mapping				 ? mapping->binary :
				      cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
									   NULL;
	size_t known = pipeline->hit.entries.count;

	if (!binary)
		return;
	blame_add(&pipeline->hit, binary, 0);
	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (pipeline->hit.entries.count > known && pipeline->keeper)
		keeper_store(pipeline->keeper, binary, pipeline->header->pipe);
}

static void take_sample(struct pipeline *pipeline, const struct sample *sample)
{
	struct scene scene = machine_scene(pipeline->machine, sample->pid, sample->tid, EPOCH_NOW);
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX);

	pipeline->samples++;
	pipeline->first_time = pipeline->first_time ?: sample->time;
	pipeline->last_time = MAX(pipeline->last_time, sample->time);
	mark_hit(pipeline, &scene, sample->cpumode, sample->ip);
	for (u64 address; chain_next(&walk, &address);)
		mark_hit(pipeline, &scene, walk.cpumode, address);
	/* A stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(&sample->event->attr) &&
	    !pair_map_get(&pipeline->hit.places, KEY(scene.user), 1).number) {
		pair_map_set(&pipeline->hit.places, KEY(scene.user), 1, 1);
		for (const struct mapping *each = space_next(scene.user, 0); each;
		     each = space_next(scene.user, each->end))
			mark_hit(pipeline, &scene, PERF_RECORD_MISC_USER, each->start);
	}
}

/* What is written is in time order, so any place will do for the end of a round. */
static struct error *flush(struct pipeline *pipeline)
{
	struct output *out = writer_buffer(pipeline->writer);

	pipeline->last_flush = clock_now();
	if (out->length)
		record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
	return writer_flush(pipeline->writer);
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct pipeline *pipeline = context;
	struct output *out = writer_buffer(pipeline->writer);
	struct sample sample;

	if (record->type == RECORD_FINISHED_ROUND)
		return clock_now() - pipeline->last_flush >= FLUSH_INTERVAL ? flush(pipeline) :
									      NULL;
	if (record->type == PERF_RECORD_SAMPLE && !sample_parse(pipeline->header, record, &sample))
		take_sample(pipeline, &sample);
	pipeline->lost_records += record->type == PERF_RECORD_LOST ? record_word(record, 1) : 0;
	pipeline->lost_samples +=
		record->type == PERF_RECORD_LOST_SAMPLES ? record_word(record, 0) : 0;
	pipeline->throttles += record->type == PERF_RECORD_THROTTLE;
	machine_apply(pipeline->machine, record);
	output_bytes(out, record, record->size);
	return out->length >= FLUSH_SIZE ? flush(pipeline) : NULL;
}

static void *run(void *context)
{
	struct pipeline *pipeline = context;

	for (struct output *batch; (batch = queue_take(&pipeline->batches));) {
		if (!pipeline->error)
			pipeline->error = order_add(
				pipeline->order, &(struct block){ .data = (const u8 *)batch->data,
								  .size = batch->length });
		pipeline->failed = pipeline->error;
		pipeline->backlog -= batch->length;
		output_free(batch);
		free(batch);
	}
	return NULL;
}

struct error *pipeline_start(const struct capture_options *options, struct header *header,
			     struct writer *writer, struct keeper *keeper,
			     struct pipeline **started)
{
	struct pipeline *pipeline = NEW(struct pipeline);

	*pipeline = (struct pipeline){ .header = header, .writer = writer, .keeper = keeper };
	pipeline->order = order_new(header, take_record, pipeline);
	pipeline->catalog = catalog_new(&(struct binary_settings){ .host = options->sources->host,
								   .cache = options->cache ?: "" });
	pipeline->machine = machine_new(header, pipeline->catalog);
	if (!thread_start(&pipeline->thread, run, pipeline)) {
		pipeline_free(pipeline);
		return error_new("cannot start a thread. Raise `ulimit -u`.");
	}
	*started = pipeline;
	return NULL;
}

void pipeline_put(struct pipeline *pipeline, struct output *records)
{
	while (pipeline->backlog > MAX_BACKLOG)
		usleep(1000);
	record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
	pipeline->backlog += records->length;
	queue_put(&pipeline->batches, copy_bytes(records, sizeof(*records)));
	*records = (struct output){ 0 };
}

bool pipeline_has_failed(const struct pipeline *pipeline)
{
	return pipeline->failed;
}

static void describe_results(struct pipeline *pipeline)
{
	AUTO_OUTPUT struct output section = { 0 };

	output_u64(&section, pipeline->first_time);
	output_u64(&section, pipeline->last_time);
	feature_commit(pipeline->header, FEATURE_SAMPLE_TIME, &section);
	if (!pipeline->keeper)
		return;
	vector_foreach(entry, &pipeline->hit.entries) {
		const struct binary *binary = entry->binary;

		if (binary->id.size)
			record_add_build_id(&section, &binary->id, binary->path,
					    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
								       PERF_RECORD_MISC_USER);
	}
	feature_commit(pipeline->header, FEATURE_BUILD_ID, &section);
}

struct error *pipeline_finish(struct pipeline *pipeline, struct capture_totals *totals)
{
	queue_close(&pipeline->batches);
	pthread_join(pipeline->thread, NULL);

	struct error *error = pipeline->error ?: order_finish(pipeline->order) ?: flush(pipeline);
	describe_results(pipeline);
	*totals = (struct capture_totals){ pipeline->samples,
					   MAX(pipeline->lost_samples, pipeline->lost_records),
					   pipeline->throttles };
	return error;
}

void pipeline_note(struct pipeline *pipeline)
{
	if (!pipeline->samples)
		notice("Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.");
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	queue_free(&pipeline->batches);
	order_free(pipeline->order);
	machine_free(pipeline->machine);
	catalog_free(pipeline->catalog);
	blame_list_free(&pipeline->hit);
	free(pipeline);
}
