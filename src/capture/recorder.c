#include "capture/recorder.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "perfdata/writer.h"
#include "replay/chain.h"
#include "replay/notes.h"

#define FLUSH_INTERVAL (100 * NS_PER_MS)
#define FLUSH_SIZE (256 * KIB)

struct recorder {
	struct capture capture;
	struct writer *writer;
	/* The pipeline's thread has the rest until it is finished. */
	struct blame_list hit; /* with the samples whose own address lies in each */
	struct pair_map samples_by_address, whole_spaces;
	struct cut_stacks cuts;
	u64 last_flush, first_time, last_time;
	u64 samples, lost_records, lost_samples, throttles;
};

static const struct mapping *mark_hit(struct recorder *recorder, const struct scene *scene,
				      u8 cpumode, u64 address, u64 samples)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);
	struct binary *binary = mapping				   ? mapping->binary :
				cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image :
								     NULL;
	size_t known = recorder->hit.entries.count;

	if (binary)
		blame_add(&recorder->hit, binary, samples);
	/* Whoever reads a pipe may need the copy as soon as the sample arrives. */
	if (recorder->hit.entries.count > known)
		keeper_store(recorder->capture.keeper, binary, recorder->capture.header.pipe);
	return mapping;
}

static void mark_chain(struct recorder *recorder, const struct sample *sample,
		       const struct scene *scene)
{
	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length, UINT32_MAX);
	const struct mapping *mapping = NULL;

	for (u64 address, previous = 0; chain_next(&walk, &address); previous = address) {
		if (address == CHAIN_CUT)
			cut_stacks_add(
				&recorder->cuts, mapping && walk.place > 1 ? mapping->binary : NULL,
				mapping ? mapping_offset(mapping, previous) : 0,
				sample->cpumode == PERF_RECORD_MISC_KERNEL && walk.place <= 2, 1);
		else if (!mapping || address - mapping->start >= mapping->end - mapping->start)
			mapping = mark_hit(recorder, scene, walk.cpumode, address, 0);
	}
}

static void count_sample(struct recorder *recorder, const struct sample *sample,
			 const struct scene *scene)
{
	const struct mapping *mapping = mark_hit(recorder, scene, sample->cpumode, sample->ip, 1);

	recorder->samples++;
	recorder->first_time = recorder->first_time ?: sample->time;
	recorder->last_time = MAX(recorder->last_time, sample->time);
	if (mapping && !binary_in_kernel(mapping->binary)) {
		u64 binary = KEY(mapping->binary), offset = mapping_offset(mapping, sample->ip);

		pair_map_set(&recorder->samples_by_address, binary, offset,
			     pair_map_get(&recorder->samples_by_address, binary, offset).number +
				     1);
	}
	mark_chain(recorder, sample, scene);
	for (u64 i = 0;
	     sample_has(sample, PERF_SAMPLE_BRANCH_STACK) && i < sample->extra.branch_count; i++)
		mark_hit(recorder, scene, scene_cpumode_of(scene, sample->extra.branches[i].from),
			 sample->extra.branches[i].from, 0);
	/* A stored stack copy will lead to binaries that no address here shows. */
	if (attr_has_stack_copy(
		    &recorder->capture.header.events.items[sample->event->index]->attr) &&
	    !pair_map_get(&recorder->whole_spaces, KEY(scene->user), 0).number) {
		pair_map_set(&recorder->whole_spaces, KEY(scene->user), 0, 1);
		for (const struct mapping *each = space_next(scene->user, 0); each;
		     each = space_next(scene->user, each->end))
			if (each->executable)
				mark_hit(recorder, scene, PERF_RECORD_MISC_USER, each->start, 0);
	}
}

/* What is written is in time order, so any place will do for the end of a round. */
static struct error *flush(struct recorder *recorder)
{
	struct output *out = writer_buffer(recorder->writer);

	recorder->last_flush = clock_now();
	if (out->length)
		record_end(out, record_begin(out, RECORD_FINISHED_ROUND, 0));
	return writer_flush(recorder->writer);
}

static struct error *write_record(void *context, const struct record *record,
				  const struct sample *sample, const struct scene *scene)
{
	struct recorder *recorder = context;
	struct output *out = writer_buffer(recorder->writer);

	if (sample)
		count_sample(recorder, sample, scene);
	recorder->lost_records += record->type == PERF_RECORD_LOST ? record_word(record, 1) : 0;
	recorder->lost_samples +=
		record->type == PERF_RECORD_LOST_SAMPLES ? record_word(record, 0) : 0;
	recorder->throttles += record->type == PERF_RECORD_THROTTLE;
	output_bytes(out, record, record->size);
	return out->length >= FLUSH_SIZE ? flush(recorder) : NULL;
}

static void describe_results(struct recorder *recorder)
{
	AUTO_OUTPUT struct output section = { 0 };

	output_u64(&section, recorder->first_time);
	output_u64(&section, recorder->last_time);
	feature_commit(&recorder->capture.header, FEATURE_SAMPLE_TIME, &section);
	if (recorder->capture.options->no_build_ids)
		return;
	vector_foreach(entry, &recorder->hit.entries) {
		const struct binary *binary = entry->binary;

		if (binary->id.size)
			record_add_build_id(&section, &binary->id, binary->path,
					    binary_in_kernel(binary) ? PERF_RECORD_MISC_KERNEL :
								       PERF_RECORD_MISC_USER);
	}
	feature_commit(&recorder->capture.header, FEATURE_BUILD_ID, &section);
}

/* Only the binaries that could reach a note are worth reading. */
static bool is_busy(const struct recorder *recorder, const struct binary *binary)
{
	return recorder->hit.entries
			       .items[pair_map_get(&recorder->hit.places, KEY(binary), 0).number -
				      1]
			       .samples *
		       100 >=
	       recorder->samples;
}

static void note_faults(struct recorder *recorder)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };

	if (!recorder->samples)
		notice("Note: no samples were taken. Run the program for longer, or raise the rate "
		       "with -F or -c.");
	note_cut_stacks(&recorder->cuts, recorder->samples,
			pipeline_was_denied_stacks(recorder->capture.pipeline) ?
				"The rest could not be read, which needs the right to debug the "
				"process. Run as root, or let sear start it" :
				CUT_REMEDY);
	pair_map_foreach(slot, &recorder->samples_by_address) {
		struct binary *binary = (struct binary *)(uintptr_t)slot->first;

		if (is_busy(recorder, binary) &&
		    !(binary->kind == BINARY_JIT &&
		      keeper_has_jit_dumps(recorder->capture.keeper)) &&
		    !binary_symbol_at(binary, slot->second))
			blame_add(&nameless, binary, slot->value.number);
	}
	note_missing_names(&nameless, recorder->samples);
}

static struct error *end_round(void *context)
{
	struct recorder *recorder = context;

	return clock_now() - recorder->last_flush >= FLUSH_INTERVAL ? flush(recorder) : NULL;
}

static void summarise(struct recorder *recorder, u64 size)
{
	const struct capture *capture = &recorder->capture;

	if (!capture->options->quiet) {
		notice("[ sear record: Captured and wrote %.3f MB %s (%llu samples) ]",
		       (double)size / MIB, capture->options->output, recorder->samples);
		note_faults(recorder);
		if (capture->waits)
			waits_note(capture->waits);
	}
	note_losses(recorder->samples, MAX(recorder->lost_samples, recorder->lost_records),
		    recorder->throttles);
	if (capture->lost_task_records)
		notice("Warning: %llu records of processes and mappings were lost, so some names "
		       "may be missing or wrong. Record on a less busy machine, or under `nice -n "
		       "-10`.",
		       capture->lost_task_records);
}

static struct error *finish(struct recorder *recorder, bool started)
{
	struct capture *capture = &recorder->capture;
	struct error *error = pipeline_finish(capture->pipeline) ?: flush(recorder);
	u64 size;

	describe_results(recorder);
	/* The copies are done before the output ends, for the sake of whoever reads a pipe. */
	struct error *uncached = keeper_finish(capture->keeper);
	error = error_first(error, writer_close(recorder->writer, &size));
	if (error)
		error = error_advise(error, "Recording has stopped. What was written before is "
					    "whole; make room, or choose another place with -o.");
	else if (started)
		summarise(recorder, size);
	if (uncached && !capture->options->quiet)
		notice("Note: %s. Names will last only as long as the binaries stay as they are; "
		       "set PERF_BUILDID_DIR, or pass -N.",
		       uncached->message);
	error_free(uncached);
	return error;
}

static struct error *record(struct recorder *recorder, const struct capture_options *options)
{
	struct capture *capture = &recorder->capture;

	TRY(capture_open(capture, options));
	TRY(writer_open(options->output, &capture->header, options->zstd_level, &recorder->writer));
	capture_connect(capture, (struct pipeline_sink){ write_record, end_round, recorder });

	struct error *error = pipeline_start(capture->pipeline) ?: capture_drain(capture);
	return error_first(error, finish(recorder, !error));
}

struct error *recorder_run(const struct capture_options *options, int *exit_code)
{
	struct recorder recorder = { 0 };
	struct error *error = record(&recorder, options);

	capture_close(&recorder.capture);
	*exit_code = workload_exit_code(&recorder.capture.workload);
	blame_list_free(&recorder.hit);
	blame_list_free(&recorder.cuts.no_rule);
	pair_map_free(&recorder.samples_by_address);
	pair_map_free(&recorder.whole_spaces);
	return error;
}
