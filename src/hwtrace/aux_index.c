#include "hwtrace/aux_index.h"

#include "perfdata/sample.h"

/* The record that announces a trace comes long before so many samples. */
#define SAMPLES_BEFORE_GIVING_UP 1000

struct indexer {
	struct aux_index *aux;
	struct reader *reader;
	struct pair_map by_owner, known_ids;
	VECTOR(struct aux_stretch) stretches;
	u64 time;
};

static struct aux_stream *find_stream(const struct indexer *indexer, s32 cpu, s32 tid)
{
	return pair_map_get(&indexer->by_owner, (u32)(indexer->aux->by_cpu ? cpu : tid), 0).pointer;
}

static void add_piece(struct indexer *indexer, const struct trace_record *piece, u64 position)
{
	struct aux_index *aux = indexer->aux;

	if (!aux->streams.count)
		aux->by_cpu = aux->type == TRACE_INTEL_PT ? aux->facts[PT_BY_CPU] : piece->cpu >= 0;

	struct aux_stream *stream = find_stream(indexer, piece->cpu, piece->tid);
	if (!stream) {
		stream = vector_add(&aux->streams, NEW(struct aux_stream));
		*stream = (struct aux_stream){ aux->by_cpu ? piece->cpu : -1, piece->tid };
		pair_map_set_pointer(&indexer->by_owner,
				     (u32)(aux->by_cpu ? piece->cpu : piece->tid), 0, stream);
	}
	vector_add(&stream->pieces, (struct aux_piece){ position, piece->size, piece->offset,
							piece->reference, indexer->time });
}

static void read_facts(struct aux_index *aux, const struct record *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

	aux->type = cursor_u32(&body);
	cursor_u32(&body);
	aux->fact_count = body.left / sizeof(u64);
	free(aux->facts);
	aux->facts = NEW_ARRAY(u64, MAX(aux->fact_count, PT_FACT_COUNT));
	for (size_t i = 0; i < aux->fact_count; i++)
		aux->facts[i] = cursor_u64(&body);
	aux->by_cpu |= aux->type == TRACE_INTEL_PT && !aux->streams.count && aux->facts[PT_BY_CPU];
}

static void note_kernel_record(struct indexer *indexer, const struct record *record)
{
	struct aux_index *aux = indexer->aux;
	struct sample id;

	sample_id_parse(reader_header(indexer->reader), record, &id);
	indexer->time = MAX(indexer->time, id.time);
	if (record->type == PERF_RECORD_AUX) {
		vector_add(&indexer->stretches,
			   (struct aux_stretch){ record_word(record, 0), record_word(record, 1),
						 record_word(record, 2), id.time, id.cpu, id.tid });
	} else if (record->type == PERF_RECORD_AUX_OUTPUT_HW_ID) {
		if (!pair_map_get(&indexer->known_ids, (u32)id.cpu + 1ULL, record_word(record, 0))
			     .number)
			vector_add(&aux->hardware_ids,
				   (struct hardware_id){ id.cpu, record_word(record, 0) });
		pair_map_set(&indexer->known_ids, (u32)id.cpu + 1ULL, record_word(record, 0), 1);
	} else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		struct mmap_fields mmap = record_mmap_fields(record);

		if (mmap.executable && id.time)
			vector_add(&aux->arrivals,
				   (struct code_arrival){ id.time, mmap.start, mmap.length });
	}
}

static struct error *note_record(struct indexer *indexer, const struct record *record, u64 offset)
{
	const struct trace_record *piece = (const void *)record;

	if (record->type == RECORD_AUXTRACE_INFO) {
		read_facts(indexer->aux, record);
	} else if (record->type == RECORD_TIME_CONV) {
		memcpy(&indexer->aux->clock, record + 1,
		       MIN(record->size - sizeof(*record), sizeof(indexer->aux->clock)));
	} else if (record->type == RECORD_AUXTRACE) {
		if (piece->size > MAX_TRACE_PIECE)
			return reader_damaged(indexer->reader, offset,
					      "a piece of trace passes the limit of 1 GiB");
		add_piece(indexer, piece, offset + record->size);
	} else if (record->type != PERF_RECORD_SAMPLE && record->type < RECORD_FIRST_TOOL_TYPE) {
		note_kernel_record(indexer, record);
	}
	return NULL;
}

static struct error *read_records(struct indexer *indexer)
{
	for (u64 samples = 0; indexer->aux->type || samples < SAMPLES_BEFORE_GIVING_UP;) {
		struct block block;
		struct error *damage = reader_next(indexer->reader, &block);

		/* The pass that plays the recording will come to the same place, and say so. */
		error_free(damage);
		if (damage || !block.data)
			break;
		samples += block.samples;
		if (block.others)
			block_foreach(record, &block)
				TRY(note_record(indexer, record, block_offset(&block, record)));
	}
	return NULL;
}

/* They come before the pieces, which alone tell whether the rings belong to CPUs or to threads. */
static void share_out_stretches(const struct indexer *indexer)
{
	vector_foreach(stretch, &indexer->stretches) {
		struct aux_stream *stream = find_stream(indexer, stretch->cpu, stretch->tid);

		if (!stream)
			continue;
		/* A sink that is full may write over its oldest bytes. */
		if (indexer->aux->type == TRACE_CORESIGHT &&
		    stretch->flags & PERF_AUX_FLAG_TRUNCATED)
			vector_add(&stream->losses, stretch->offset);
		if (aux_ends_in_loss(indexer->aux, stretch->flags))
			vector_add(&stream->losses, stretch->offset + stretch->size);
		if (stretch->size && !(stretch->flags & PERF_AUX_FLAG_OVERWRITE))
			vector_add(&stream->stretches, *stretch);
		stream->unframed |= !!(stretch->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
	}
}

static bool is_of_own_pmu(const struct perf_event_attr *attr)
{
	return attr->type >= PERF_TYPE_MAX;
}

struct error *aux_index_read(struct aux_index *aux, const struct reader *reader)
{
	struct indexer indexer = { aux };

	*aux = (struct aux_index){ 0 };
	if (!reader_is_seekable(reader) || reader_header(reader)->swap ||
	    !header_any(reader_header(reader), is_of_own_pmu))
		return NULL;
	TRY(reader_open_again(reader, &indexer.reader));

	struct error *error = read_records(&indexer);
	share_out_stretches(&indexer);
	reader_close(indexer.reader);
	pair_map_free(&indexer.by_owner);
	pair_map_free(&indexer.known_ids);
	vector_free(&indexer.stretches);
	return error;
}

static void free_stream(struct aux_stream *stream)
{
	vector_free(&stream->pieces);
	vector_free(&stream->stretches);
	vector_free(&stream->losses);
	free(stream);
}

void aux_index_free(struct aux_index *aux)
{
	vector_free_all(&aux->streams, free_stream);
	vector_free(&aux->arrivals);
	vector_free(&aux->hardware_ids);
	free(aux->facts);
}
