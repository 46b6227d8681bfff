#include "capture/pipeline.h"

#include "base/clock.h"
#include "capture/live_dumps.h"
#include "capture/moved_code_check.h"
#include "capture/probed_code.h"
#include "perfdata/order.h"
#include "replay/machine.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

/* Beyond this the rings are left to fill, and the kernel counts what it has to drop. */
#define MAX_BACKLOG (512 * MIB)
/* What a binary takes once its symbols are read, as a guess. */
#define BINARY_SIZE (16 * KIB)
/* Forgetting takes time in proportion to what is alive. It is done every second, unless the pause
 * has to be longer to keep it to this part of a CPU. Under pressure it is done ten times as often.
 */
#define FORGETTING_PAUSE NS_PER_SECOND
#define FORGETTING_PARTS 500
#define HASTE 10

/* One round's records; or, as round 0, some samples of the next. */
struct batch {
	struct output records;
	size_t task_size;
	u64 round, time;
};

struct pipeline {
	const struct capture_options *options;
	const struct header *live;
	struct open_binaries *held;
	struct sink sink;

	u64 rounds_put;
	_Atomic u64 rounds_seen; /* by those who look ahead */
	struct queue unopened, batches;
	atomic_size_t opening; /* batches that are with the opener */
	pthread_t opener, thread;
	sem_t opener_is_ready;
	bool has_opener, has_thread;
	atomic_size_t backlog;
	atomic_bool stopped, wants_rounds, can_wait;
	struct error *error;

	struct order *order;
	struct catalog *catalog;
	struct machine *machine;
	struct stack_rewriter *rewriter;
	struct live_dumps *dumps;
	struct probed_code *probed; /* or NULL */
	u64 round; /* the last that has been taken */
	size_t size_after_forgetting;
	u64 forgot_at, forgetting_pause;
};

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct pipeline *pipeline = context;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE && stack_rewriter_follow(pipeline->rewriter, record))
		return NULL;
	if (record->type != PERF_RECORD_SAMPLE)
		live_dumps_follow(pipeline->dumps, record);
	if (pipeline->probed)
		probed_code_follow(pipeline->probed, record);
	if (record->type == RECORD_FINISHED_ROUND) {
		pipeline->wants_rounds = stack_rewriter_is_in_a_hurry(pipeline->rewriter);
		pipeline->can_wait = stack_rewriter_can_wait(pipeline->rewriter);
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
	if (pipeline->probed)
		probed_code_mend(pipeline->probed, &sample, &scene);
	live_dumps_begin(pipeline->dumps, &sample);
	sample.record = stack_rewriter_rewrite(pipeline->rewriter, &sample, scene.user);
	if (pipeline->options->names && live_dumps_name_sample(pipeline->dumps, pipeline->machine))
		scene = machine_scene(pipeline->machine, sample.pid, sample.tid, EPOCH_NOW);
	return sink_sample(&pipeline->sink, &sample, &scene);
}

static void drop_batch(struct pipeline *pipeline, struct batch *batch)
{
	pipeline->backlog -= batch->records.length;
	output_free(&batch->records);
	free(batch);
}

static void take_batch(struct pipeline *pipeline, struct batch *batch)
{
	struct block block = { (const u8 *)batch->records.data, batch->records.length };

	if (batch->round) {
		pipeline->round = batch->round;
		machine_note_time(pipeline->machine, batch->time);
		stack_rewriter_look_ahead(pipeline->rewriter,
					  &(struct block){ block.data, batch->task_size });
		pipeline->rounds_seen = batch->round;
	}
	if (!pipeline->error) {
		batch->records.data = NULL;
		pipeline->error = order_take(pipeline->order, &block);
	}
	if (pipeline->error)
		pipeline_stop(pipeline);
	drop_batch(pipeline, batch);
}

static void *run(void *context)
{
	struct pipeline *pipeline = context;

	for (struct batch *batch; (batch = queue_take(&pipeline->batches));) {
		SCOPED(pair_map_free) struct pair_map kept = { 0 };

		take_batch(pipeline, batch);
		if (!pipeline->error && pipeline_has_much_to_forget(pipeline))
			pipeline_forget(pipeline, &kept);
	}
	return NULL;
}

static void open_batch(struct pipeline *pipeline, struct batch *batch)
{
	if (batch->round)
		open_binaries_hold(
			pipeline->held,
			&(struct block){ (const u8 *)batch->records.data, batch->task_size },
			batch->round);
	queue_put(&pipeline->batches, batch);
}

static void *run_opener(void *context)
{
	struct pipeline *pipeline = context;

	/* A short-lived process takes its root with it. */
	pipeline->options->raise_priority(pipeline->options->priority);
	sem_post(&pipeline->opener_is_ready);
	for (struct batch *batch; (batch = queue_take(&pipeline->unopened)); pipeline->opening--)
		open_batch(pipeline, batch);
	return NULL;
}

static void finish_opening(struct pipeline *pipeline)
{
	queue_close(&pipeline->unopened);
	if (pipeline->has_opener)
		pthread_join(pipeline->opener, NULL);
	pipeline->has_opener = false;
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
	open_binaries_serve(held, &names);
	*pipeline = (struct pipeline){ options, live, held, sink, .rewriter = rewriter };
	pipeline->order = order_new(live, take_record, pipeline);
	pipeline->catalog = catalog_new(&names);
	pipeline->machine = machine_new(header, pipeline->catalog);
	pipeline->probed = probed_code_new(options);
	pipeline->dumps = live_dumps_new(live, pipeline->catalog);
	stack_rewriter_add_dumps(rewriter,
				 (struct dump_finder){ live_dumps_find_table, pipeline->dumps });
	pipeline->forgot_at = clock_now();
	pipeline->forgetting_pause = FORGETTING_PAUSE;
	sem_init(&pipeline->opener_is_ready, 0, 0);
	/* At a low rate the rings can wait for a file, and a thread less is woken. */
	pipeline->has_opener =
		!options->unhurried && thread_start(&pipeline->opener, run_opener, pipeline);
	if (pipeline->has_opener)
		TEMP_FAILURE_RETRY(sem_wait(&pipeline->opener_is_ready));
	return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	finish_opening(pipeline);
	for (struct batch *batch; (batch = queue_poll(&pipeline->batches));)
		drop_batch(pipeline, batch);
	queue_free(&pipeline->unopened);
	queue_free(&pipeline->batches);
	order_free(pipeline->order);
	stack_rewriter_free(pipeline->rewriter);
	live_dumps_free(pipeline->dumps);
	probed_code_free(pipeline->probed);
	machine_free(pipeline->machine);
	catalog_free(pipeline->catalog);
	error_free(pipeline->error);
	free(pipeline);
}

static void put(struct pipeline *pipeline, struct output *records, size_t task_size, u64 round)
{
	struct batch *batch = NEW(struct batch);

	*batch = (struct batch){ *records, task_size, round, clock_now() };
	while (pipeline->backlog > MAX_BACKLOG && !pipeline->stopped)
		usleep(1000);
	pipeline->backlog += records->length;
	*records = (struct output){ 0 };

	struct block tasks = { (const u8 *)batch->records.data, task_size };
	/* Most rounds map nothing, and need not wake the opener unless they would overtake it. */
	if (!pipeline->opening && !open_binaries_want(&tasks)) {
		queue_put(&pipeline->batches, batch);
	} else if (pipeline->has_opener) {
		pipeline->opening++;
		queue_put(&pipeline->unopened, batch);
	} else {
		open_batch(pipeline, batch);
	}
}

void pipeline_put(struct pipeline *pipeline, struct output *records, size_t task_size)
{
	record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
	put(pipeline, records, task_size, ++pipeline->rounds_put);
}

void pipeline_put_samples(struct pipeline *pipeline, struct output *records)
{
	put(pipeline, records, 0, 0);
}

void pipeline_await(const struct pipeline *pipeline, u64 longest)
{
	for (u64 end = clock_now() + longest;
	     pipeline->rounds_seen < pipeline->rounds_put && clock_now() < end;)
		usleep(200);
}

size_t pipeline_backlog(const struct pipeline *pipeline)
{
	return pipeline->backlog;
}

bool pipeline_has_stopped(const struct pipeline *pipeline)
{
	return pipeline->stopped;
}

bool pipeline_wants_rounds(const struct pipeline *pipeline)
{
	return pipeline->wants_rounds;
}

bool pipeline_can_wait(const struct pipeline *pipeline)
{
	return pipeline->can_wait;
}

struct error *pipeline_start(struct pipeline *pipeline)
{
	pipeline->has_thread = thread_start(&pipeline->thread, run, pipeline);
	return pipeline->has_thread ? NULL : error_new(NO_THREAD_MESSAGE);
}

struct error *pipeline_finish(struct pipeline *pipeline)
{
	finish_opening(pipeline);
	queue_close(&pipeline->batches);
	if (pipeline->has_thread)
		pthread_join(pipeline->thread, NULL);
	return pipeline_work(pipeline, true);
}

struct error *pipeline_work(struct pipeline *pipeline, bool last)
{
	if (last)
		finish_opening(pipeline);

	/* Only so much, or a flood of samples would keep the caller here. */
	size_t left = pipeline->backlog;

	for (struct batch *batch; left && (batch = queue_poll(&pipeline->batches));) {
		left -= MIN(left, batch->records.length);
		take_batch(pipeline, batch);
	}
	struct error *error = error_take(&pipeline->error);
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
	bool is_pressed = open_binaries_are_many(pipeline->held) ||
			  remembered_size(pipeline) > pipeline->size_after_forgetting * 2 + 8 * MIB;

	return clock_now() - pipeline->forgot_at >=
	       pipeline->forgetting_pause / (is_pressed ? HASTE : 1);
}

void pipeline_forget(struct pipeline *pipeline, struct pair_map *kept)
{
	u64 began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	machine_note_missed_exits(pipeline->machine);

	struct survivors survivors = survivors_of(pipeline->machine, kept);
	sink_keep(&pipeline->sink, &survivors);
	live_dumps_keep(pipeline->dumps, &survivors);
	/* The rest is in proportion to what has ended, which a longer pause would only add to. */
	pipeline->forgetting_pause = MAX(
		(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) * FORGETTING_PARTS, FORGETTING_PAUSE);
	pair_map_free(&survivors.spaces);
	machine_free(pipeline->machine);
	pipeline->machine = survivors.machine;
	stack_rewriter_forget(pipeline->rewriter, pipeline->machine, kept,
			      catalog_sweep(pipeline->catalog, kept));
	/* The last round's records still wait for their turn in time order. */
	open_binaries_sweep(pipeline->held, pipeline->catalog, kept, pipeline->round);
	pipeline->size_after_forgetting = remembered_size(pipeline);
	pipeline->forgot_at = clock_now();
}
