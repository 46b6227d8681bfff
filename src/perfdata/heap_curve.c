#include "perfdata/heap_curve.h"

#define MOST_SLICES 2048
#define FIRST_STEP 1000
#define WORDS_BEFORE_SLICES 4

static void halve(struct heap_curve *curve)
{
	u64 *bytes = curve->bytes.items;

	for (size_t i = 0; i < curve->bytes.count; i++)
		bytes[i / 2] = i % 2 ? MAX(bytes[i / 2], bytes[i]) : bytes[i];
	curve->bytes.count = (curve->bytes.count + 1) / 2;
	curve->step *= 2;
}

void heap_curve_add(struct heap_curve *curve, u64 time, u64 before, u64 after)
{
	if (!curve->step)
		*curve = (struct heap_curve){ time, FIRST_STEP };
	while ((time - curve->start) / MOST_SLICES >= curve->step)
		halve(curve);
	while (curve->bytes.count * curve->step <= time - curve->start)
		vector_add(&curve->bytes, before);
	*vector_last(&curve->bytes) = MAX(*vector_last(&curve->bytes), after);
}

void record_add_heap_curve(struct output *records, const struct event *event,
			   const struct heap_curve *curve)
{
	size_t start = record_begin_update(records, UPDATE_HEAP, event->ids.items[0]);

	output_u64(records, curve->start);
	output_u64(records, curve->step);
	vector_foreach(bytes, &curve->bytes)
		output_u64(records, *bytes);
	record_end(records, start);
}

void heap_curve_read(struct heap_curve *curve, const struct record *record)
{
	curve->start = record_word(record, 2);
	curve->step = record_word(record, 3);
	curve->bytes.count = 0;
	for (size_t i = WORDS_BEFORE_SLICES; i < (record->size - sizeof(*record)) / sizeof(u64);
	     i++)
		vector_add(&curve->bytes, record_word(record, i));
}
