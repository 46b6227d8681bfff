#include "capture/pipeline.h"

#include "capture/moved_code_check.h"
#include "perfdata/order.h"
#include "replay/machine.h"

#include <stdatomic.h>
#include <unistd.h>

/* Beyond this the rings are left to fill, and the kernel counts what it has to drop. */
#define MAX_BACKLOG (512 * MIB)
/* What a binary takes once its symbols are read, as a guess. */
#define BINARY_SIZE (16 * KIB)

struct pipeline {
	const struct header *live;
	struct open_binaries *held;
	struct sink sink;

	struct queue batches;
	pthread_t thread;
	bool has_thread;
	atomic_size_t backlog;
	atomic_bool stopped, wants_rounds;
	struct error *error;

	struct order *order;
	struct catalog *catalog;
	struct machine *machine;
	struct stack_rewriter *rewriter;
	size_t size_after_forgetting;
};

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct pipeline *pipeline = context;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE && stack_rewriter_follow(pipeline->rewriter, record))
		return NULL;
	if (record->type == RECORD_FINISHED_ROUND) {
		pipeline->wants_rounds = stack_rewriter_is_in_a_hurry(pipeline->rewriter);
		return sink_record(&pipeline->sink, record, 0);
	}
	if (record->type == PERF_RECORD_EXIT)
		machine_note_exit(pipeline->machine, (const void *)record);
	if (record->type != PERF_RECORD_SAMPLE || sample_parse(pipeline->live, record, &sample)) {
		AUTO_OUTPUT struct output room = { 0 };
		record = moved_code_check(pipeline->machine, pipeline->catalog, record, &room);
		machine_apply(pipeline->machine, record);
		return sink_record(&pipeline->sink, record, 0);
	}
	struct scene scene = machine_scene(pipeline->machine, sample.pid, sample.tid, EPOCH_NOW);
	sample.record = stack_rewriter_rewrite(pipeline->rewriter, &sample, scene.user);
	return sink_sample(&pipeline->sink, &sample, &scene);
}

static void drop_batch(struct pipeline *pipeline, struct output *batch)
{
	pipeline->backlog -= batch->length;
	output_free(batch);
	free(batch);
}

static void take_batch(struct pipeline *pipeline, struct output *batch)
{
	if (!pipeline->error)
		pipeline->error =
			order_add(pipeline->order, &(struct block){ .data = (const u8 *)batch->data,
								    .size = batch->length });
	if (pipeline->error)
		pipeline_stop(pipeline);
	drop_batch(pipeline, batch);
}

static void *run(void *context)
{
	struct pipeline *pipeline = context;

	for (struct output *batch; (batch = queue_take(&pipeline->batches));)
		take_batch(pipeline, batch);
	return NULL;
}

struct pipeline *pipeline_new(const struct capture_options *options, const struct header *live,
			      const struct header *header, struct stack_rewriter *rewriter,
			      struct open_binaries *held, struct sink sink)
{
	struct pipeline *pipeline = NEW(struct pipeline);
	struct binary_settings names = { .host = options->sources->host,
					 .cache = options->cache ?: "" };

	if (options->names) {
		names = *options->names;
		names.kernel_release = header_text(header, FEATURE_OSRELEASE);
	}
	names.open_held = open_binaries_open;
	names.holder = held;
	*pipeline =
		(struct pipeline){ .live = live, .rewriter = rewriter, .held = held, .sink = sink };
	pipeline->order = order_new(live, take_record, pipeline);
	pipeline->catalog = catalog_new(&names);
	pipeline->machine = machine_new(header, pipeline->catalog);
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	for (struct output *batch; (batch = queue_poll(&pipeline->batches));)
		drop_batch(pipeline, batch);
	queue_free(&pipeline->batches);
	order_free(pipeline->order);
	machine_free(pipeline->machine);
	catalog_free(pipeline->catalog);
	stack_rewriter_free(pipeline->rewriter);
	error_free(pipeline->error);
	free(pipeline);
}

void pipeline_put(struct pipeline *pipeline, struct output *records)
{
	while (pipeline->backlog > MAX_BACKLOG && !pipeline->stopped)
		usleep(1000);
	record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
	pipeline->backlog += records->length;
	queue_put(&pipeline->batches, copy_bytes(records, sizeof(*records)));
	*records = (struct output){ 0 };
}

bool pipeline_has_stopped(const struct pipeline *pipeline)
{
	return pipeline->stopped;
}

bool pipeline_wants_rounds(const struct pipeline *pipeline)
{
	return pipeline->wants_rounds;
}

struct error *pipeline_start(struct pipeline *pipeline)
{
	pipeline->has_thread = thread_start(&pipeline->thread, run, pipeline);
	return pipeline->has_thread ? NULL : error_new(NO_THREAD_MESSAGE);
}

struct error *pipeline_finish(struct pipeline *pipeline)
{
	queue_close(&pipeline->batches);
	if (pipeline->has_thread)
		pthread_join(pipeline->thread, NULL);
	return pipeline_work(pipeline, true);
}

struct error *pipeline_work(struct pipeline *pipeline, bool last)
{
	/* Only so much, or a flood of samples would keep the caller here. */
	size_t left = pipeline->backlog;

	for (struct output *batch; left && (batch = queue_poll(&pipeline->batches));) {
		left -= MIN(left, batch->length);
		take_batch(pipeline, batch);
	}
	struct error *error = pipeline->error;
	pipeline->error = NULL;
	if (error || !last)
		return error;
	return order_finish(pipeline->order);
}

void pipeline_stop(struct pipeline *pipeline)
{
	pipeline->stopped = true;
}

struct catalog *pipeline_catalog(const struct pipeline *pipeline)
{
	return pipeline->catalog;
}

const struct machine *pipeline_machine(const struct pipeline *pipeline)
{
	return pipeline->machine;
}

const struct stack_rewriter *pipeline_rewriter(const struct pipeline *pipeline)
{
	return pipeline->rewriter;
}

static size_t remembered_size(const struct pipeline *pipeline)
{
	return machine_size(pipeline->machine) + pipeline->catalog->binaries.count * BINARY_SIZE;
}

bool pipeline_has_much_to_forget(const struct pipeline *pipeline)
{
	return remembered_size(pipeline) > pipeline->size_after_forgetting * 3 / 2 + MIB;
}

void pipeline_forget(struct pipeline *pipeline, struct pair_map *kept)
{
	stack_rewriter_forget(pipeline->rewriter);
	pipeline->machine = machine_without_past(pipeline->machine, kept);
	catalog_sweep(pipeline->catalog, kept, open_binaries_release, pipeline->held);
	pipeline->size_after_forgetting = remembered_size(pipeline);
}
