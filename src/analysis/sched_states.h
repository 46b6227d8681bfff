/* The stretches of time for which tasks ran, were blocked, or waited for a CPU, by the scheduler's
 * tracepoints. */
#pragma once

#include "analysis/sched_events.h"

struct task_span {
	s32 pid, tid;
	const char *name;
	enum thread_state state;
	u64 start, end;
	s32 cpu; /* on which it ran */
};

typedef void span_visitor(void *context, const struct task_span *span);

/* Whether the recording is one of `sched record`. */
bool sched_states_are_recorded(const struct header *header);
/* In the order of their ends. */
FALLIBLE struct error *sched_states_play(struct recording *recording, span_visitor *visit,
					 void *context);
