#include "perfdata/sample_runs.h"

#include "base/workers.h"
#include "perfdata/sample.h"

#include <stdatomic.h>

#define PART_SIZE (2 * MIB)
#define LEAST_RUN (8 * KIB)
/* Longer ones have chains, and so differ in size. */
#define SHORT_SAMPLE 64
#define RECORDS_TO_TRUST 4

struct search {
	struct input *input;
	const struct header *header;
	struct progress *progress;
	sample_run_vector *parts;
	size_t part_count;
	atomic_size_t parts_taken;
};

/* Not one that other bytes follow, or hide in. */
static const struct record *plain_record(const struct block *block, size_t at)
{
	const struct record *record = block_record(block, at);

	return record && record->type && record->size % sizeof(u64) == 0 &&
			       (record->type < RECORD_FIRST_TOOL_TYPE ||
				record->type == RECORD_FINISHED_ROUND ||
				record->type == RECORD_EVENT_UPDATE ||
				record->type == RECORD_FINISHED_INIT ||
				record->type == RECORD_BUILD_ID) ?
		       record :
		       NULL;
}

static size_t guess_start(const struct block *block)
{
	for (size_t start = 0; start < block->size; start += sizeof(u64)) {
		const struct record *record = plain_record(block, start);
		int sound = 0;

		if (!record || record->type != PERF_RECORD_SAMPLE)
			continue;
		for (size_t at = start; record && sound < RECORDS_TO_TRUST; sound++)
			record = plain_record(block, at += record->size);
		if (sound == RECORDS_TO_TRUST)
			return start;
	}
	return block->size;
}

/* Takes the samples of one event from a place on, that start before the limit. */
static struct sample_run walk_run(const struct header *header, const struct block *block,
				  size_t start, size_t limit)
{
	const struct record *record = block_record(block, start);
	const struct event *event = record_event(header, record, false);
	size_t at = start;
	u32 samples = 0;

	while (at < limit && record && record->type == PERF_RECORD_SAMPLE &&
	       (header->events.count == 1 || record_event(header, record, false) == event)) {
		const struct record alike = *record;

		/* Unlike a walk from each size to the next, this need not wait for each load. */
		do {
			at += alike.size;
			samples++;
		} while (alike.size <= SHORT_SAMPLE && header->events.count == 1 && at < limit &&
			 block->size - at >= alike.size &&
			 !memcmp(block->data + at, &alike, sizeof(alike)));
		record = block_record(block, at);
	}
	return (struct sample_run){ block->offset + start, (u32)(at - start), samples, event };
}

/* Gives where it has stopped. */
static size_t add_runs(const struct search *search, const struct block *block, size_t at,
		       size_t limit, sample_run_vector *runs)
{
	for (const struct record *record; at < limit && (record = plain_record(block, at));) {
		struct sample_run run = record->type == PERF_RECORD_SAMPLE ?
						walk_run(search->header, block, at, limit) :
						(struct sample_run){ .size = record->size };

		if (run.event && run.size >= LEAST_RUN)
			vector_add(runs, run);
		at += run.size;
	}
	return at;
}

/* An error is left for the pass to find. */
static void search_part(const struct search *search, size_t part, u8 *buffer)
{
	const u64 start = search->header->data.offset + part * PART_SIZE,
		  data_end = search->header->data.offset + search->header->data.size,
		  end = MIN(start + PART_SIZE, data_end);
	struct block block = { buffer, .offset = start };

	for (size_t taken = 1; taken && block.offset < end; block.offset += taken) {
		size_t wanted = MIN(MIN(LARGEST_BLOCK, end - block.offset + UINT16_MAX),
				    data_end - block.offset);

		error_free(
			input_read_all(search->input, block.offset, buffer, wanted, &block.size));
		taken = add_runs(search, &block, block.offset == start ? guess_start(&block) : 0,
				 end - block.offset, &search->parts[part]);
	}
}

static void search_parts(void *context, size_t index)
{
	struct search *search = context;
	AUTO_FREE u8 *buffer = reallocate(NULL, LARGEST_BLOCK, 1);

	for (size_t part; (part = search->parts_taken++) < search->part_count;) {
		search_part(search, part, buffer);
		if (!index)
			progress_update(search->progress, part, search->part_count);
	}
}

void sample_runs_find(sample_run_vector *runs, struct input *input, const struct header *header,
		      struct progress *progress)
{
	size_t count = MIN(header->data.size, input->size) / PART_SIZE + 1;

	if (count < 2 || workers_available() < 2 || header->pipe || header->swap ||
	    input->parts.count || header_has(header, FEATURE_COMPRESSED) ||
	    header_has(header, FEATURE_AUXTRACE))
		return;

	AUTO_FREE sample_run_vector *parts = NEW_ARRAY(sample_run_vector, count);
	workers_run(MIN(workers_available(), count), search_parts,
		    &(struct search){ input, header, progress, parts, count });
	for (size_t i = 0; i < count; i++) {
		vector_foreach(run, &parts[i])
			if (!runs->count || run->offset > vector_last(runs)->offset)
				vector_add(runs, *run);
		vector_free(&parts[i]);
	}
}
