#include "hwtrace/aux_index.h"

#include "perfdata/sample.h"

/* The record that announces a trace comes long before so many samples. */
#define SAMPLES_BEFORE_GIVING_UP 1000

static struct aux_stream *stream_of(struct aux_index *aux, s32 cpu, s32 tid)
{
	u64 owner = aux->facts[PT_BY_CPU] ? (u32)cpu : (u32)tid;
	struct aux_stream *stream = pair_map_get(&aux->by_owner, owner, 0).pointer;

	if (!stream) {
		stream = vector_add(&aux->streams, NEW(struct aux_stream));
		*stream = (struct aux_stream){ aux->facts[PT_BY_CPU] ? cpu : -1, tid };
		pair_map_set_pointer(&aux->by_owner, owner, 0, stream);
	}
	return stream;
}

static void read_facts(struct aux_index *aux, const struct record *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

	aux->found = cursor_u32(&body) == TRACE_INTEL_PT;
	cursor_u32(&body);
	for (size_t i = 0; i < PT_FACT_COUNT; i++)
		aux->facts[i] = cursor_u64(&body);
}

static struct error *note_record(struct aux_index *aux, const struct reader *reader,
				 const struct record *record, u64 offset)
{
	const struct header *header = reader_header(reader);
	const struct trace_record *piece = (const void *)record;
	struct sample id;

	if (record->type == RECORD_AUXTRACE_INFO) {
		read_facts(aux, record);
	} else if (record->type == RECORD_AUXTRACE) {
		if (piece->size > MAX_TRACE_PIECE)
			return reader_damaged(reader, offset,
					      "a piece of trace passes the limit of 1 GiB");
		struct aux_stream *stream = stream_of(aux, piece->cpu, piece->tid);

		vector_add(&stream->pieces, (struct aux_piece){ offset + record->size, piece->size,
								piece->offset, piece->reference });
	} else if (record->type == PERF_RECORD_AUX &&
		   record_word(record, 2) & PERF_AUX_FLAG_TRUNCATED) {
		sample_id_parse(header, record, &id);

		struct aux_stream *stream = stream_of(aux, id.cpu, id.tid);
		vector_add(&stream->losses, record_word(record, 0) + record_word(record, 1));
	} else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		struct mmap_fields mmap = record_mmap_fields(record);

		if (mmap.executable && record_time(header, record))
			vector_add(&aux->arrivals,
				   (struct code_arrival){ record_time(header, record), mmap.start,
							  mmap.length });
	}
	return NULL;
}

static struct error *read_records(struct aux_index *aux, struct reader *reader)
{
	for (u64 samples = 0; aux->found || samples < SAMPLES_BEFORE_GIVING_UP;) {
		struct block block;
		struct error *damage = reader_next(reader, &block);

		/* The pass that plays the recording will come to the same place, and say so. */
		error_free(damage);
		if (damage || !block.data)
			break;
		samples += block.samples;
		if (block.others)
			block_foreach(record, &block)
				TRY(note_record(aux, reader, record, block_offset(&block, record)));
	}
	return NULL;
}

static bool is_of_own_pmu(const struct perf_event_attr *attr)
{
	return attr->type >= PERF_TYPE_MAX;
}

struct error *aux_index_read(struct aux_index *aux, const struct reader *reader)
{
	struct reader *own;

	*aux = (struct aux_index){ 0 };
	if (!reader_is_seekable(reader) || reader_header(reader)->swap ||
	    !header_any(reader_header(reader), is_of_own_pmu))
		return NULL;
	TRY(reader_open_again(reader, &own));
	struct error *error = read_records(aux, own);
	reader_close(own);
	return error;
}

static void free_stream(struct aux_stream *stream)
{
	vector_free(&stream->pieces);
	vector_free(&stream->losses);
	free(stream);
}

void aux_index_free(struct aux_index *aux)
{
	vector_free_all(&aux->streams, free_stream);
	vector_free(&aux->arrivals);
	pair_map_free(&aux->by_owner);
}
