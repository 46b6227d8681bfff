#include "perfdata/marked_calls.h"

#include "base/text.h"

#define CALLS_IN_RECORD 2000
#define LONGEST_NAME 1000
#define FIRST_WORD 2
#define WORDS_OF_CALL 3

void record_add_marked_calls(struct output *records, const struct event *event, const char *name,
			     const marked_call_vector *calls)
{
	AUTO_FREE char *short_name = copy_text_part(name, strnlen(name, LONGEST_NAME));
	size_t start = record_begin_update(records, UPDATE_SPAN_NAME, event->ids.items[0]);

	record_add_text(records, short_name);
	for (size_t i = 0; i < calls->count; i++) {
		if (i % CALLS_IN_RECORD == 0) {
			record_end(records, start);
			start = record_begin_update(records, UPDATE_SPANS, event->ids.items[0]);
		}
		output_u64(records, calls->items[i].start);
		output_u64(records, calls->items[i].end);
		output_u64(records, (u64)(u32)calls->items[i].pid << 32 | (u32)calls->items[i].tid);
	}
	record_end(records, start);
}

void marked_calls_read(struct marked_calls *calls, const struct record *record)
{
	size_t words = (record->size - sizeof(*record)) / sizeof(u64);

	if (record_is_update(record, UPDATE_SPAN_NAME) && !calls->name)
		calls->name = text_printable((const char *)(record + 1) + FIRST_WORD * sizeof(u64));
	if (!record_is_update(record, UPDATE_SPANS) || !calls->name)
		return;
	for (size_t at = FIRST_WORD; at + WORDS_OF_CALL <= words; at += WORDS_OF_CALL) {
		u64 start = record_word(record, at), ids = record_word(record, at + 2);

		vector_add(&calls->list,
			   (struct marked_call){ start, MAX(record_word(record, at + 1), start),
						 (s32)(ids >> 32), (s32)ids });
	}
}

void marked_calls_copy(struct marked_calls *copy, const struct marked_calls *calls)
{
	*copy = (struct marked_calls){ calls->name ? copy_text(calls->name) : NULL };
	vector_foreach(call, &calls->list)
		vector_add(&copy->list, *call);
}

void marked_calls_free(struct marked_calls *calls)
{
	free(calls->name);
	vector_free(&calls->list);
	calls->name = NULL;
}
