/*
 * What a source of samples feeds, in time order: the rings, a file, or the decoder of a hardware
 * trace. A stage is a sink that feeds another.
 */
#pragma once

#include "perfdata/order.h"
#include "replay/survivors.h"

/* The sample and the scene last only for the call. */
typedef struct error *sample_visitor(void *context, const struct sample *sample,
				     const struct scene *scene);

struct sink {
	sample_visitor *sample;
	/* For all other records, after the machine has applied them. RECORD_FINISHED_ROUND says
	 * that the source has nothing more for now. */
	record_visitor *record;
	void *context;
	/* For a sink that holds scenes, names or binaries beyond a call, or feeds one that may: a
	 * live source is about to free all that is not kept. A stage keeps its own, and then passes
	 * it on. */
	void (*keep)(void *context, struct survivors *survivors);
};

static inline struct error *sink_sample(const struct sink *sink, const struct sample *sample,
					const struct scene *scene)
{
	return sink->sample(sink->context, sample, scene);
}

/* `offset` is where the record lies in its file, or 0. */
static inline struct error *sink_record(const struct sink *sink, const struct record *record,
					u64 offset)
{
	return sink->record ? sink->record(sink->context, record, offset) : NULL;
}

/* For records that a stage has made itself. */
static inline struct error *sink_records(const struct sink *sink, const struct output *records)
{
	struct block block = { (const u8 *)records->data, records->length };

	block_foreach(record, &block)
		TRY(sink_record(sink, record, 0));
	return NULL;
}

static inline void sink_keep(const struct sink *sink, struct survivors *survivors)
{
	if (sink->keep)
		sink->keep(sink->context, survivors);
}
