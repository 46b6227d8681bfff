#include "perfdata/wait_causes.h"

enum { THREAD = 2, START, END, LOCK_ADDRESS, WAKER, CHAIN };

void record_add_wait_cause(struct output *records, const struct event *event,
			   const struct wait_cause *cause)
{
	size_t start = record_begin_update(records, UPDATE_WAIT, event->ids.items[0]);
	bool fits = cause->chain_length < RECORD_MAX_SIZE / sizeof(u64) - CHAIN - 1;

	output_u64(records, (u32)cause->tid);
	output_u64(records, cause->start);
	output_u64(records, cause->end);
	output_u64(records, cause->lock);
	output_u64(records, (u64)(u32)cause->waker_pid << 32 | (u32)cause->waker_tid);
	for (u64 i = 0; fits && i < cause->chain_length; i++)
		output_u64(records, cause->chain[i]);
	record_end(records, start);
}

bool wait_cause_read(const struct record *record, struct wait_cause *cause)
{
	if (!record_is_update(record, UPDATE_WAIT))
		return false;
	*cause = (struct wait_cause){ (s32)record_word(record, THREAD),
				      record_word(record, START),
				      record_word(record, END),
				      record_word(record, LOCK_ADDRESS),
				      (s32)(record_word(record, WAKER) >> 32),
				      (s32)record_word(record, WAKER),
				      (const raw_u64 *)(record + 1) + CHAIN,
				      (record->size - sizeof(*record)) / sizeof(u64) - CHAIN };
	return true;
}
