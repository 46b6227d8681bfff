#include "replay/recording.h"

#include "base/progress.h"
#include "binary/debuginfod.h"

struct error *recording_open(struct recording *recording, const char *path, unsigned reader_flags,
			     const struct binary_settings *settings)
{
	*recording = (struct recording){ 0 };
	TRY(reader_open(path, reader_flags, &recording->reader));
	recording->header = reader_header(recording->reader);
	recording->catalog = catalog_new(settings);
	if (settings->shows_interpreter)
		reader_show_hidden(recording->reader);

	const char *release = header_text(recording->header, FEATURE_OSRELEASE);
	recording->catalog->settings.kernel_release =
		release ? intern_text(&recording->catalog->pool, release) : NULL;
	return NULL;
}

void recording_close(struct recording *recording)
{
	if (recording->decoder.close)
		recording->decoder.close(recording->decoder.own);
	tracepoints_free(recording->tracepoints);
	machine_free(recording->machine);
	if (recording->catalog)
		debuginfod_free(recording->catalog->settings.debuginfod);
	catalog_free(recording->catalog);
	reader_close(recording->reader);
	record_counts_free(&recording->counts);
	vector_free(&recording->epochs);
	*recording = (struct recording){ 0 };
}

void recording_restart(struct recording *recording)
{
	if (recording->started)
		reader_rewind(recording->reader);
	recording->started = true;
	record_counts_free(&recording->counts);
	machine_free(recording->machine);
	recording->machine = machine_new(recording->header, recording->catalog);
}

struct error *recording_read_blocks(struct recording *recording, bool show_progress,
				    block_visitor *visit, void *context)
{
	SCOPED(progress_end)
	struct progress progress = progress_begin(recording_notices(recording), "Reading");

	for (;;) {
		struct block block;

		for (const struct sample_run *run; (run = reader_skip_run(recording->reader));)
			record_counts_add_samples(&recording->counts, run->event, run->samples);
		TRY(reader_next(recording->reader, &block));
		if (!block.data)
			return NULL;
		record_counts_add(&recording->counts, recording->header, &block);
		TRY(visit(context, &block));
		if (show_progress)
			progress_update(&progress, block.offset, reader_size(recording->reader));
	}
}

static struct error *skip_block(UNUSED void *context, UNUSED const struct block *block)
{
	return NULL;
}

struct error *recording_read_calls(struct recording *recording)
{
	recording_restart(recording);
	TRY(recording_read_blocks(recording, true, skip_block, NULL));
	return recording->counts.calls.name ?
		       NULL :
		       error_new("%s has no marked calls. Record with --wall --span FUNCTION.",
				 recording->header->path);
}

struct change {
	struct moment moment;
	const struct record *record;
};

struct indexer {
	u64 last_exit;
	const struct header *header;
	struct arena copies;
	VECTOR(struct change) changes;
};

static struct error *index_block(void *context, const struct block *block)
{
	struct indexer *indexer = context;

	if (!block->others)
		return NULL;
	block_foreach(record, block) {
		if (record->type == PERF_RECORD_EXIT)
			indexer->last_exit =
				MAX(indexer->last_exit, record_time(indexer->header, record));
		if (!machine_wants(record->type))
			continue;
		struct moment moment = { record_time(indexer->header, record),
					 block->position + block_index(block, record) };
		vector_add(&indexer->changes,
			   (struct change){ moment,
					    arena_copy(&indexer->copies, record, record->size) });
	}
	return NULL;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return moment_is_before(b->moment, a->moment) - moment_is_before(a->moment, b->moment);
}

static void advance(struct recording *recording, u64 limit)
{
	for (struct moment moment = { 0 };
	     machine_advance(recording->machine, limit, &moment.time);) {
		if (recording->epochs.count &&
		    moment_is_before(moment, *vector_last(&recording->epochs)))
			moment = *vector_last(&recording->epochs);
		vector_add(&recording->epochs, moment);
		moment.position = 0;
	}
}

struct error *recording_index(struct recording *recording)
{
	struct indexer indexer = { .header = recording->header };
	struct progress progress = progress_begin(recording_notices(recording), "Reading");

	recording_restart(recording);
	reader_find_runs(recording->reader, &progress);
	progress_end(&progress);

	struct error *error = recording_read_blocks(recording, true, index_block, &indexer);

	vector_sort(&indexer.changes, compare_changes);
	recording->epochs.count = 0;
	vector_foreach(change, &indexer.changes) {
		advance(recording, change->moment.time);
		machine_apply(recording->machine, change->record);
		vector_add(&recording->epochs, change->moment);
		recording->counts.first_change =
			recording->counts.first_change ?: change->moment.time;
	}
	advance(recording, ~0ULL);
	recording->counts.last_exit = indexer.last_exit;
	vector_free(&indexer.changes);
	arena_free(&indexer.copies);
	reader_rewind(recording->reader);
	return error;
}

u32 recording_find_epoch(const struct recording *recording, struct moment moment)
{
	return (u32)vector_partition_point(&recording->epochs, start,
					   moment_is_before(*start, moment));
}

static const char *kernel_function_at(void *context, u64 *address)
{
	return machine_kernel_function(((struct recording *)context)->machine, address);
}

struct error *recording_read_tracepoints(struct recording *recording)
{
	if (recording->tracepoints || !header_any(recording->header, attr_is_tracepoint))
		return NULL;
	TRY(tracepoints_read(recording->header, &recording->tracepoints));
	tracepoints_name_functions(recording->tracepoints, kernel_function_at, recording);
	return NULL;
}
