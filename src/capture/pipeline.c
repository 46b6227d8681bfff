#include "capture/pipeline.h"

#include "base/clock.h"
#include "capture/plan.h"
#include "capture/stack_rewriter.h"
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
	const struct capture_options *options;
	const struct header *live;
	struct header *header;
	struct writer *writer;
	struct keeper *keeper;

	struct queue batches;
	pthread_t thread;
	atomic_size_t backlog;
	atomic_bool failed, wants_rounds;
	struct error *error;

	struct order *order;
	struct catalog *catalog;
	struct machine *machine;
	struct stack_rewriter *rewriter;
	struct blame_list hit; /* with the samples whose own address lies in each */
	struct pair_map samples_by_address, whole_spaces;
	struct cut_stacks cuts;
	u64 last_flush, first_time, last_time;
	u64 samples, lost_records, lost_samples, throttles;
};

static const struct mapping *mark_hit(struct pipeline *pipeline, const struct scene *scene,
				      u8 cpumode, u64 address, u64 samples)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	struct binary *binary = mapping				   ? mapping->binary :
				cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
								     NULL;
	size_t known = pipeline->hit.entries.count;

	if (binary)
		blame_add(&pipeline->hit, binary, samples);
	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (pipeline->hit.entries.count > known)
		keeper_store(pipeline->keeper, binary, pipeline->header->pipe);
	return mapping;
}

static void mark_chain(struct pipeline *pipeline, const struct sample *sample,
		       const struct scene *scene)
{
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX);
	const struct mapping *mapping = NULL;

	for (u64 address, previous = 0; chain_next(&walk, &address); previous = address) {
		if (address == CHAIN_CUT)
			cut_stacks_add(
				&pipeline->cuts, mapping && walk.place > 1 ? mapping->binary : NULL,
				mapping ? mapping_offset(mapping, previous) : 0,
				sample->cpumode == PERF_RECORD_MISC_KERNEL && walk.place <= 2, 1);
		else if (!mapping || address - mapping->start >= mapping->end - mapping->start)
			mapping = mark_hit(pipeline, scene, walk.cpumode, address, 0);
	}
}

static void count_sample(struct pipeline *pipeline, const struct sample *sample,
			 const struct scene *scene)
{
	const struct mapping *mapping = mark_hit(pipeline, scene, sample->cpumode, sample->ip, 1);

	pipeline->samples++;
	pipeline->first_time = pipeline->first_time ?: sample->time;
	pipeline->last_time = MAX(pipeline->last_time, sample->time);
	if (mapping && !binary_in_kernel(mapping->binary)) {
		u64 binary = KEY(mapping->binary), offset = mapping_offset(mapping, sample->ip);

		pair_map_set(&pipeline->samples_by_address, binary, offset,
			     pair_map_get(&pipeline->samples_by_address, binary, offset).number +
				     1);
	}
	mark_chain(pipeline, sample, scene);
	/* A stored stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(&pipeline->header->events.items[sample->event->index]->attr) &&
	    !pair_map_get(&pipeline->whole_spaces, KEY(scene->user), 0).number) {
		pair_map_set(&pipeline->whole_spaces, KEY(scene->user), 0, 1);
		for (const struct mapping *each = space_next(scene->user, 0); each;
		     each = space_next(scene->user, each->end))
			if (each->executable)
				mark_hit(pipeline, scene, PERF_RECORD_MISC_USER, each->start, 0);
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

static struct error *write_record(void *context, const struct record *record,
				  const struct sample *sample, const struct scene *scene)
{
	struct pipeline *pipeline = context;
	struct output *out = writer_buffer(pipeline->writer);

	if (sample)
		count_sample(pipeline, sample, scene);
	pipeline->lost_records += record->type == PERF_RECORD_LOST ? record_word(record, 1) : 0;
	pipeline->lost_samples +=
		record->type == PERF_RECORD_LOST_SAMPLES ? record_word(record, 0) : 0;
	pipeline->throttles += record->type == PERF_RECORD_THROTTLE;
	output_bytes(out, record, record->size);
	return out->length >= FLUSH_SIZE ? flush(pipeline) : NULL;
}

static struct error *end_round(struct pipeline *pipeline)
{
	TRY(stack_rewriter_release(pipeline->rewriter, false));
	pipeline->wants_rounds = stack_rewriter_is_waiting(pipeline->rewriter);
	return clock_now() - pipeline->last_flush >= FLUSH_INTERVAL ? flush(pipeline) : NULL;
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct pipeline *pipeline = context;
	struct sample sample;

	if (record->type == RECORD_FINISHED_ROUND)
		return end_round(pipeline);
	if (record->type != PERF_RECORD_SAMPLE || sample_parse(pipeline->live, record, &sample)) {
		machine_apply(pipeline->machine, record);
		return stack_rewriter_add(pipeline->rewriter, record, NULL, NULL);
	}
	struct scene scene = machine_scene(pipeline->machine, sample.pid, sample.tid, EPOCH_NOW);
	return stack_rewriter_add(pipeline->rewriter, record, &sample, &scene);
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

struct error *pipeline_start(const struct capture_options *options, const struct header *live,
			     struct header *header, struct writer *writer, struct keeper *keeper,
			     struct pipeline **started)
{
	struct pipeline *pipeline = NEW(struct pipeline);

	*pipeline = (struct pipeline){ .options = options,
				       .live = live,
				       .header = header,
				       .writer = writer,
				       .keeper = keeper };
	pipeline->order = order_new(live, take_record, pipeline);
	pipeline->rewriter = stack_rewriter_new(live, header, write_record, pipeline);
	pipeline->catalog = catalog_new(&(struct binary_settings){ .host = options->sources->host,
								   .cache = options->cache ?: "",
								   .open_held = keeper_open,
								   .holder = keeper });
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

bool pipeline_wants_rounds(const struct pipeline *pipeline)
{
	return pipeline->wants_rounds;
}

static void describe_results(struct pipeline *pipeline)
{
	AUTO_OUTPUT struct output section = { 0 };

	output_u64(&section, pipeline->first_time);
	output_u64(&section, pipeline->last_time);
	feature_commit(pipeline->header, FEATURE_SAMPLE_TIME, &section);
	if (pipeline->options->no_build_ids)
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

	struct error *error = pipeline->error					       ?:
				      order_finish(pipeline->order)		       ?:
				      stack_rewriter_release(pipeline->rewriter, true) ?:
				      flush(pipeline);
	describe_results(pipeline);
	*totals = (struct capture_totals){ pipeline->samples,
					   MAX(pipeline->lost_samples, pipeline->lost_records),
					   pipeline->throttles };
	return error;
}

/* Only the binaries that could reach a note are worth reading. */
static bool is_busy(const struct pipeline *pipeline, const struct binary *binary)
{
	return pipeline->hit.entries
			       .items[pair_map_get(&pipeline->hit.places, KEY(binary), 0).number -
				      1]
			       .samples *
		       100 >=
	       pipeline->samples;
}

void pipeline_note(struct pipeline *pipeline)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };

	if (!pipeline->samples)
		notice("Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.");
	note_cut_stacks(&pipeline->cuts, pipeline->samples,
			stack_rewriter_was_denied(pipeline->rewriter) ?
				"The rest could not be read, which needs the right to debug the "
				"process. Run as root, or let sear start it" :
				CUT_REMEDY);
	pair_map_foreach(slot, &pipeline->samples_by_address) {
		struct binary *binary = (struct binary *)(uintptr_t)slot->first;

		if (is_busy(pipeline, binary) &&
		    !(binary->kind == BINARY_JIT && keeper_has_jit_dumps(pipeline->keeper)) &&
		    !binary_symbol_at(binary, slot->second))
			blame_add(&nameless, binary, slot->value.number);
	}
	note_missing_names(&nameless, pipeline->samples);
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;
	queue_free(&pipeline->batches);
	order_free(pipeline->order);
	machine_free(pipeline->machine);
	catalog_free(pipeline->catalog);
	stack_rewriter_free(pipeline->rewriter);
	blame_list_free(&pipeline->hit);
	blame_list_free(&pipeline->cuts.no_rule);
	pair_map_free(&pipeline->samples_by_address);
	pair_map_free(&pipeline->whole_spaces);
	free(pipeline);
}
