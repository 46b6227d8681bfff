/* What a thread was blocked on, and who woke it. The record follows the samples of that wait. */
#pragma once

#include "perfdata/sample.h"

struct wait_cause {
	s32 tid;
	u64 start, end;
	u64 lock; /* the address of a futex, or 0 */
	s32 waker_pid, waker_tid;
	const raw_u64 *chain; /* the waker's */
	u64 chain_length; /* 0 if it was not seen */
};

/* Any event will do. */
void record_add_wait_cause(struct output *records, const struct event *event,
			   const struct wait_cause *cause);
/* False if the record is of another kind. The chain points into it. */
bool wait_cause_read(const struct record *record, struct wait_cause *cause);

/* The moment of the wake-up, in the waking thread. */
static inline struct sample wait_cause_waker(const struct wait_cause *cause,
					     const struct event *event)
{
	bool has_address = cause->chain_length > 1 && cause->chain[1] < CHAIN_CUT;

	return (struct sample){ .event = event,
				.ip = has_address ? cause->chain[1] : 0,
				.time = cause->end,
				.pid = cause->waker_pid,
				.tid = cause->waker_tid,
				.cpumode =
					has_address && cause->chain[0] == (u64)PERF_CONTEXT_KERNEL ?
						PERF_RECORD_MISC_KERNEL :
						PERF_RECORD_MISC_USER,
				.chain = cause->chain,
				.chain_length = cause->chain_length };
}
