#include "perfdata/counts.h"

#include "base/text.h"
#include "perfdata/sample.h"

#define MOST_NOTES 64

void record_add_missed(struct output *records, const struct event *event,
		       const struct missed_weight *missed)
{
	size_t start = record_begin_update(records, UPDATE_MISSED, event->ids.items[0]);

	output_bytes(records, missed, sizeof(*missed));
	record_end(records, start);
}

void record_add_thinned(struct output *records, const struct event *event, u64 left_out)
{
	if (!left_out)
		return;

	size_t start = record_begin_update(records, UPDATE_THINNED, event->ids.items[0]);
	output_u64(records, left_out);
	record_end(records, start);
}

void record_add_note(struct output *records, const struct event *event, const char *text)
{
	size_t start = record_begin_update(records, UPDATE_NOTE, event->ids.items[0]);

	record_add_text(records, text);
	record_end(records, start);
}

static void count_missed(struct record_counts *counts, const struct header *header,
			 const struct record *record)
{
	const struct event *event = header_event_by_id(header, record_word(record, 1));

	if (event && event->index < counts->by_event.count)
		counts->by_event.items[event->index].missed =
			(struct missed_weight){ record_word(record, 2), record_word(record, 3),
						record_word(record, 4), record_word(record, 5) };
}

static void count_record(struct record_counts *counts, const struct header *header,
			 const struct record *record)
{
	bool of_event =
		record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_LOST_SAMPLES;
	const struct event *event = of_event ? record_event(header, record, false) : NULL;
	struct event_counts unowned = { 0 },
			    *own = event ? &counts->by_event.items[event->index] : &unowned;

	counts->total++;
	if (record_type_name(record->type))
		counts->by_type[record->type]++;
	else
		counts->unknown++;
	if (record->type == PERF_RECORD_SAMPLE) {
		own->samples++;
	} else if (record->type == RECORD_AUXTRACE_INFO) {
		counts->trace_type = *(const raw_u32 *)(record + 1);
	} else if (record->type == PERF_RECORD_AUX) {
		counts->lost_traces += !!(record_word(record, 2) & PERF_AUX_FLAG_TRUNCATED);
		counts->collisions += !!(record_word(record, 2) & PERF_AUX_FLAG_COLLISION);
	} else if (record->type == PERF_RECORD_LOST) {
		counts->lost_records += record_word(record, 1);
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		counts->lost_samples += record_word(record, 0);
		own->lost_samples += record_word(record, 0);
	} else if (record_is_update(record, UPDATE_MISSED)) {
		count_missed(counts, header, record);
	} else if (record_is_update(record, UPDATE_THINNED)) {
		counts->thinned += record_word(record, 2);
	} else if (record_is_update(record, UPDATE_HEAP)) {
		heap_curve_read(&counts->heap, record);
	} else if (record_is_update(record, UPDATE_NOTE) && counts->notes.count < MOST_NOTES) {
		vector_add(&counts->notes,
			   text_printable((const char *)(record + 1) + 2 * sizeof(u64)));
	} else {
		marked_calls_read(&counts->calls, record);
	}
}

void record_counts_add(struct record_counts *counts, const struct header *header,
		       const struct block *block)
{
	while (counts->by_event.count < header->events.count)
		vector_add(&counts->by_event, (struct event_counts){ 0 });
	if (block->wrapper) {
		counts->by_type[block->wrapper]++;
		counts->total++;
	}
	if (!block->others) {
		counts->total += block->samples;
		counts->by_type[PERF_RECORD_SAMPLE] += block->samples;
	}
	if (!block->others && counts->only_totals)
		return;
	if (!block->others && header->events.count == 1) {
		counts->by_event.items[0].samples += block->samples;
		return;
	}
	block_foreach(record, block) {
		const struct event *event =
			block->others ? NULL : record_event(header, record, false);

		if (block->others)
			count_record(counts, header, record);
		else if (event)
			counts->by_event.items[event->index].samples++;
	}
}

void record_counts_add_samples(struct record_counts *counts, const struct event *event, u64 samples)
{
	record_counts_add_decoded(counts, event, samples);
	counts->total += samples;
}

void record_counts_add_one(struct record_counts *counts, const struct header *header,
			   const struct record *record)
{
	record_counts_add(counts, header,
			  &(struct block){ (const u8 *)record, record->size, .others = 1 });
}

void record_counts_copy(struct record_counts *copy, const struct record_counts *counts)
{
	*copy = *counts;
	copy->by_event = (__typeof__(copy->by_event)){ 0 };
	vector_foreach(each, &counts->by_event)
		vector_add(&copy->by_event, *each);
	copy->heap.bytes = (u64_vector){ 0 };
	vector_foreach(each, &counts->heap.bytes)
		vector_add(&copy->heap.bytes, *each);
	marked_calls_copy(&copy->calls, &counts->calls);
	copy->notes = (text_vector){ 0 };
	vector_foreach(note, &counts->notes)
		vector_add(&copy->notes, copy_text(*note));
}

void record_counts_free(struct record_counts *counts)
{
	vector_free(&counts->by_event);
	text_vector_free(&counts->notes);
	vector_free(&counts->heap.bytes);
	marked_calls_free(&counts->calls);
	*counts = (struct record_counts){ 0 };
}

struct event_counts record_counts_of(const struct record_counts *counts, const struct event *event)
{
	return event->index < counts->by_event.count ? counts->by_event.items[event->index] :
						       (struct event_counts){ 0 };
}
