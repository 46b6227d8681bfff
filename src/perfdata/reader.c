#include "perfdata/reader.h"

#include "base/workers.h"
#include "perfdata/deferred.h"
#include "perfdata/header_read.h"
#include "perfdata/swap.h"

#include <stdatomic.h>
#include <zstd.h>

#define MAX_FORMATS_SIZE (64 * MIB)
#define MAX_INFLATED_RECORD (256 * MIB)

/* The bytes from `start` to `end` have arrived and have not been handed out. */
struct window {
	u8 *bytes;
	size_t start, end;
};

struct reader {
	struct input input;
	struct header header;
	enum shortfall shortfall;
	bool saw_init;

	struct window stored;
	u64 offset, end; /* in the input: of stored.start, and of the end of the records */
	u64 position;
	size_t parts_begun;
	bool first_pass;

	/* All compressed records are one stream, so a record may begin in one and end in the next.
	 */
	ZSTD_DStream *zstd;
	ZSTD_inBuffer compressed;
	struct window inflated;
	u64 compressed_offset, inflated_size;
	u32 wrapper;
	bool inflating;

	/* The records at the start of a pipe, which reader_open() has read for their header. */
	struct output leading;
	size_t leading_done;
	VECTOR(struct block) early;
	size_t early_done;

	struct deferred_chains deferred;
	bool completes_chains;

	/* Where the first pass found its blocks; later passes can read plain ones in parallel. */
	VECTOR(struct block) extents;
	sample_run_vector runs;
	atomic_size_t extents_taken;
	pthread_mutex_t mutex;
};

static bool is_compressed(u32 type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

/* The bytes that follow some records without being counted in their size. */
static u64 payload_size(const struct record *record)
{
	if (record->type == RECORD_TRACING_DATA)
		return *(const raw_u32 *)(record + 1);
	return record->type == RECORD_AUXTRACE ? record_word(record, 0) : 0;
}

static struct record peek(const struct reader *reader, const u8 *bytes)
{
	struct record record = *(const struct record *)bytes;

	if (reader->header.swap) {
		record.type = __builtin_bswap32(record.type);
		record.size = __builtin_bswap16(record.size);
	}
	return record;
}

/* Makes a whole record native, checks it, and lets the header see it. */
static const char *admit(struct reader *reader, struct record *record)
{
	if (reader->header.swap)
		record_swap(&reader->header, record);
	if (record->type == PERF_RECORD_SAMPLE)
		return NULL;
	reader->saw_init |= record->type == RECORD_FINISHED_INIT;
	return record_fault(record)	  ?:
		       reader->first_pass ? header_apply(&reader->header, record) :
					    NULL;
}

/*
 * Admits the whole records at the start of a window and returns their length. A record of a tool's
 * type is always admitted alone, so a fault, a payload or compressed data concerns the first
 * record. So is every record where chains are completed: those grow, and must keep their offsets.
 */
static size_t admit_run(struct reader *reader, const struct window *window, struct block *block,
			const char **fault)
{
	size_t at = window->start;
	u32 samples = 0, others = 0;

	*fault = NULL;
	while (window->end - at >= sizeof(struct record)) {
		struct record record = peek(reader, window->bytes + at);
		bool alone = record.type >= RECORD_FIRST_TOOL_TYPE || reader->completes_chains;

		if (record.size > window->end - at || (alone && at > window->start))
			break;
		if (record.size < sizeof(record) || !record.type)
			*fault = record.type ? "a record is shorter than its own header" :
					       "a record has no type";
		else if (record.type != PERF_RECORD_SAMPLE || reader->header.swap)
			*fault = admit(reader, (struct record *)(window->bytes + at));
		if (*fault)
			break;
		at += record.size;
		samples += record.type == PERF_RECORD_SAMPLE;
		others += record.type != PERF_RECORD_SAMPLE;
		if (alone)
			break;
	}
	block->samples = samples;
	block->others = others;
	return at - window->start;
}

static void compact(struct window *window)
{
	if (!window->bytes)
		window->bytes = reallocate(NULL, LARGEST_BLOCK, 1);
	memmove(window->bytes, window->bytes + window->start, window->end - window->start);
	window->end -= window->start;
	window->start = 0;
}

static struct error *refill(struct reader *reader, size_t *got)
{
	struct window *window = &reader->stored;

	compact(window);
	u64 from = reader->offset + window->end;
	const struct sample_run *run = sample_run_from(&reader->runs, from + 1);
	*got = 0;
	if (from < reader->end)
		TRY(input_read(
			&reader->input, from, window->bytes + window->end,
			MIN(LARGEST_BLOCK - window->end, (run ? run->offset : reader->end) - from),
			got));
	window->end += *got;
	return NULL;
}

static struct error *begin_inflating(struct reader *reader, const struct record *record, u64 offset)
{
	struct cursor data = cursor_over(record + 1, record->size - sizeof(*record), false);

	if (record->type == RECORD_COMPRESSED2)
		data = cursor_part(&data, cursor_u64(&data));
	if (data.overrun)
		return reader_damaged(reader, offset,
				      "the compressed data is larger than its record");
	if (!reader->zstd && !(reader->zstd = ZSTD_createDStream()))
		out_of_memory();
	reader->compressed = (ZSTD_inBuffer){ data.at, data.left, 0 };
	reader->compressed_offset = offset;
	reader->inflated_size = 0;
	reader->wrapper = record->type;
	reader->inflating = true;
	return NULL;
}

static struct error *inflate_more(struct reader *reader)
{
	compact(&reader->inflated);
	ZSTD_outBuffer out = { reader->inflated.bytes, LARGEST_BLOCK, reader->inflated.end };
	size_t result = ZSTD_decompressStream(reader->zstd, &out, &reader->compressed);

	if (ZSTD_isError(result))
		return input_damaged(&reader->input, reader->compressed_offset, "zstd says: %s",
				     ZSTD_getErrorName(result));
	reader->inflated_size += out.pos - reader->inflated.end;
	if (reader->inflated_size > MAX_INFLATED_RECORD)
		return reader_damaged(reader, reader->compressed_offset,
				      "a compressed record passes the limit of 256 MiB");
	reader->inflated.end = out.pos;
	reader->inflating = reader->compressed.pos < reader->compressed.size || out.pos == out.size;
	return NULL;
}

/* Leaves the block empty when the compressed record is used up. */
static struct error *next_inflated(struct reader *reader, struct block *block)
{
	struct window *window = &reader->inflated;
	const char *fault;
	size_t size;

	while (!(size = admit_run(reader, window, block, &fault)) && !fault && reader->inflating)
		TRY(inflate_more(reader));
	if (fault)
		return reader_damaged(reader, reader->compressed_offset, fault);
	if (!size && !reader->wrapper)
		return NULL;
	block->data = window->bytes + window->start;
	block->size = size;
	block->offset = reader->compressed_offset;
	block->inflated = true;
	block->wrapper = reader->wrapper;
	reader->wrapper = 0;
	window->start += size;
	return NULL;
}

/* The input has ended. A part of a record is left over if it was cut, or if a size is wrong. */
static struct error *finish(struct reader *reader)
{
	bool partial = reader->stored.start < reader->stored.end || reader->offset > reader->end;

	if (partial && !reader->header.pipe && reader->shortfall < RECORDING_CUT_IN_RECORDS &&
	    reader->shortfall != RECORDING_UNFINISHED)
		return reader_damaged(reader, MIN(reader->offset, reader->end),
				      "a record runs past the end of the data");
	if (!reader->shortfall && (partial || reader->inflated.start < reader->inflated.end))
		reader->shortfall = RECORDING_CUT_IN_RECORDS;
	/* Our recorder keeps the header valid as it goes, and adds the features when it ends. */
	if (!reader->shortfall && reader->saw_init && !reader->header.pipe &&
	    !header_has(&reader->header, FEATURE_HOSTNAME))
		reader->shortfall = RECORDING_UNFINISHED;
	return NULL;
}

/* In a pipe, the formats of tracepoints follow their record. The block becomes a copy of that. */
static struct error *take_formats(struct reader *reader, struct block *block, u64 size)
{
	struct window *window = &reader->stored;
	AUTO_OUTPUT struct output formats = { 0 };

	block->data = arena_copy(&reader->header.pool.arena, block->data, block->size);
	window->start += block->size;
	reader->offset += block->size;
	for (size_t got = 1; got && formats.length < size;) {
		if (window->start == window->end)
			TRY(refill(reader, &got));

		size_t part = MIN(window->end - window->start, size - formats.length);
		output_bytes(&formats, window->bytes + window->start, part);
		window->start += part;
		reader->offset += part;
	}
	header_set_feature(&reader->header, FEATURE_TRACING_DATA, output_string(&formats),
			   formats.length);
	return NULL;
}

static struct error *next_stored(struct reader *reader, struct block *block)
{
	struct window *window = &reader->stored;
	const char *fault;
	size_t size, got = 1;

	while (!(size = admit_run(reader, window, block, &fault)) && !fault && got)
		TRY(refill(reader, &got));
	/* A swapped record is admitted only once, so its fault cannot wait for the next call. */
	if (fault && (!size || reader->header.swap))
		return reader_damaged(reader, reader->offset + size, fault);
	if (!size)
		return finish(reader);

	block->data = window->bytes + window->start;
	block->size = size;
	block->offset = reader->offset;
	u64 payload = payload_size((const struct record *)block->data);
	if (payload > BIT(62))
		return reader_damaged(reader, reader->offset, "a record has an impossible size");
	if (((const struct record *)block->data)->type == RECORD_TRACING_DATA &&
	    !header_has(&reader->header, FEATURE_TRACING_DATA) && payload <= MAX_FORMATS_SIZE)
		return take_formats(reader, block, payload);
	window->start += MIN(size + payload, window->end - window->start);
	reader->offset += size + payload;
	return NULL;
}

static void start_records(struct reader *reader, u64 offset, u64 end)
{
	reader->offset = offset;
	reader->end = end;
	reader->stored.start = reader->stored.end = 0;
	reader->inflated.start = reader->inflated.end = 0;
	reader->inflating = false;
	if (reader->zstd)
		ZSTD_DCtx_reset(reader->zstd, ZSTD_reset_session_only);
}

static struct error *decode_next(struct reader *reader, struct block *block)
{
	for (;;) {
		*block = (struct block){ 0 };
		if (reader->zstd)
			TRY(next_inflated(reader, block));
		if (block->data)
			break;
		TRY(next_stored(reader, block));
		if (!block->data && reader->parts_begun < reader->input.parts.count &&
		    (header_has(&reader->header, FEATURE_DIR_FORMAT) ||
		     !header_is_final(&reader->header))) {
			const struct input_part *part =
				vector_at(&reader->input.parts, reader->parts_begun++);

			start_records(reader, part->start, part->start + part->size);
			continue;
		}
		if (!block->data || !is_compressed(((const struct record *)block->data)->type))
			break;
		TRY(begin_inflating(reader, (const struct record *)block->data, block->offset));
	}
	if (reader->completes_chains && block->data)
		deferred_complete(&reader->deferred, &reader->header, block);
	block->position = reader->position;
	reader->position += block->size;
	if (reader->first_pass && reader->input.seekable && block->data && !reader->zstd)
		vector_add(&reader->extents, *block);
	return NULL;
}

struct error *reader_next(struct reader *reader, struct block *block)
{
	if (reader->early_done == reader->early.count)
		return decode_next(reader, block);
	*block = reader->early.items[reader->early_done++];
	block->data = (const u8 *)reader->leading.data + reader->leading_done;
	reader->leading_done += block->size;
	return NULL;
}

void reader_find_runs(struct reader *reader, struct progress *progress)
{
	if (reader->first_pass && reader->input.seekable && !reader->completes_chains)
		sample_runs_find(&reader->runs, &reader->input, &reader->header, progress);
}

const struct sample_run *reader_skip_run(struct reader *reader)
{
	const struct sample_run *run = sample_run_from(&reader->runs, reader->offset);

	if (!run || run->offset != reader->offset || reader->zstd)
		return NULL;
	vector_add(&reader->extents, (struct block){ .size = run->size,
						     .offset = run->offset,
						     .position = reader->position });
	reader->stored.start = reader->stored.end;
	reader->offset += run->size;
	reader->position += run->size;
	return run;
}

struct error *reader_skip_all(struct reader *reader)
{
	struct block block;

	do
		TRY(reader_next(reader, &block));
	while (block.data);
	return NULL;
}

static struct error *read_pipe_header(struct reader *reader)
{
	for (;;) {
		struct block block;

		TRY(decode_next(reader, &block));
		if (!block.data)
			break;
		output_bytes(&reader->leading, block.data, block.size);
		vector_add(&reader->early, block);
		if (block.inflated ||
		    ((const struct record *)block.data)->type < RECORD_FIRST_TOOL_TYPE ||
		    ((const struct record *)block.data)->type == RECORD_FINISHED_INIT)
			break;
	}
	output_room(&reader->leading, 1);
	return reader->header.events.count ?
		       NULL :
		       reader_damaged(reader, reader->offset,
				      "it declares no event, and may be cut short");
}

static void start_pass(struct reader *reader)
{
	const struct header *header = &reader->header;

	if (header->pipe)
		start_records(reader, PIPE_HEADER_SIZE, reader_size(reader) ?: ~0ULL);
	else
		start_records(reader, header->data.offset, header->data.offset + header->data.size);
	reader->position = reader->parts_begun = 0;
	reader->early_done = reader->early.count;
	reader->extents_taken = 0;
}

static bool announces_trace(const struct reader *reader)
{
	const struct block leading = { (const u8 *)reader->leading.data, reader->leading.length };

	block_foreach(record, &leading)
		if (record->type == RECORD_AUXTRACE_INFO)
			return true;
	return false;
}

/* A pass of its own, before anyone else's. */
static struct error *gather_chains(struct reader *reader)
{
	const struct record *damaged;
	struct block block;

	do {
		TRY(reader_next(reader, &block));

		const char *fault = block.data ? deferred_gather(&reader->deferred, &reader->header,
								 &block, &damaged) :
						 NULL;
		if (fault)
			return reader_damaged(reader, block_offset(&block, damaged), fault);
	} while (block.data);
	reader->completes_chains = true;
	reader_rewind(reader);
	return NULL;
}

static struct error *read_header(struct reader *reader, bool twice)
{
	struct input *input = &reader->input;

	TRY(header_read(input, twice, &reader->header, &reader->shortfall));
	reader->first_pass = true;
	start_pass(reader);
	if (reader->header.pipe)
		TRY(read_pipe_header(reader));

	bool defers = header_any(&reader->header, attr_defers_chains);
	/* A trace or a deferred chain is stored later than the records of its time, so it cannot be
	 * read as it comes. */
	if (!input->seekable && (defers || announces_trace(reader))) {
		TRY(input_spool(input));
		reader->end = input->size;
	}
	input_forget(input);
	return defers ? gather_chains(reader) : NULL;
}

static struct error *close_if_failed(struct reader **reader, struct error *error)
{
	if (error) {
		reader_close(*reader);
		*reader = NULL;
	}
	return error;
}

struct error *reader_open(const char *path, unsigned flags, struct reader **reader)
{
	*reader = NEW(struct reader);
	return close_if_failed(reader, input_open(&(*reader)->input, path, flags & READ_FORCE) ?:
					       read_header(*reader, flags & READ_TWICE));
}

struct error *reader_open_again(const struct reader *reader, struct reader **again)
{
	*again = NEW(struct reader);
	input_copy(&(*again)->input, &reader->input);
	return close_if_failed(again, read_header(*again, true));
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	input_close(&reader->input);
	header_free(&reader->header);
	ZSTD_freeDStream(reader->zstd);
	deferred_free(&reader->deferred);
	free(reader->stored.bytes);
	free(reader->inflated.bytes);
	output_free(&reader->leading);
	vector_free(&reader->early);
	vector_free(&reader->extents);
	vector_free(&reader->runs);
	free(reader);
}

void reader_show_hidden(struct reader *reader)
{
	header_show_hidden(&reader->header);
}

const struct header *reader_header(const struct reader *reader)
{
	return &reader->header;
}

bool reader_is_seekable(const struct reader *reader)
{
	return reader->input.seekable;
}

u64 reader_size(const struct reader *reader)
{
	const struct input *input = &reader->input;

	if (input->parts.count)
		return vector_last(&input->parts)->start + vector_last(&input->parts)->size;
	return input->seekable ? input->size : 0;
}

void reader_rewind(struct reader *reader)
{
	reader->first_pass = false;
	reader->runs.count = 0;
	start_pass(reader);
}

struct error *reader_take(struct reader *reader, struct output *buffer, struct block *block)
{
	if (reader->zstd || reader->header.swap || reader->completes_chains) {
		LOCK(&reader->mutex);

		TRY(reader_next(reader, block));
		if (block->data)
			block->data =
				memcpy(output_room(buffer, block->size), block->data, block->size);
		return NULL;
	}
	size_t index = reader->extents_taken++;
	if (index >= reader->extents.count) {
		*block = (struct block){ 0 };
		return NULL;
	}

	u8 *room = (u8 *)output_room(buffer, LARGEST_BLOCK);
	*block = reader->extents.items[index];
	block->data = room;
	return input_read_all(&reader->input, block->offset, room, block->size, &block->size);
}

struct error *reader_read_at(struct reader *reader, u64 offset, u64 size, struct output *out)
{
	size_t got = 0;

	size = MIN(size, reader->input.size - MIN(offset, reader->input.size));
	struct error *error =
		input_read_all(&reader->input, offset, output_room(out, size), size, &got);
	out->length += got;
	return error;
}

const struct event *reader_add_event(struct reader *reader, const struct perf_event_attr *attr,
				     const char *name, u64 id)
{
	struct event *event = header_add_event(&reader->header, attr, name);

	event->decoded = true;
	header_add_id(&reader->header, event, id);
	return event;
}

void reader_rename(struct reader *reader, const char *name)
{
	reader->header.path = reader->input.name = name;
}

struct error *reader_damaged(const struct reader *reader, u64 offset, const char *fault)
{
	return input_damaged(&reader->input, offset, "%s", fault);
}

void reader_warn(const struct reader *reader, struct notices *notices)
{
	static const char *const warnings[] = {
		[RECORDING_UNFINISHED] = "was not finished: its recorder was killed, ran out of "
					 "space, or still runs. The last moments are missing",
		[RECORDING_CUT_IN_FEATURES] =
			"is cut short after its samples. They are all here, but event names and "
			"build ids may be missing; copy it again",
		[RECORDING_CUT_IN_RECORDS] = "is cut short (truncated). Only the samples before "
					     "the cut are shown; copy it again for the rest",
	};

	if (reader->shortfall)
		notice(notices, "Warning: %s %s.", reader->input.name, warnings[reader->shortfall]);
}
