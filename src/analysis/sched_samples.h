/* Reduces the scheduler's tracepoint samples to the few numbers that its reports need. */
#pragma once

#include "replay/recording.h"

enum sched_kind { SCHED_NOTHING, SCHED_SWITCH, SCHED_WAKE, SCHED_RUNTIME, SCHED_MIGRATE };

/* A RECORD_CONDENSED. The sample itself may follow. */
struct PACKED sched_sample {
	struct record header;
	u64 time;
	s64 second; /* the next task, the run time, or the two CPUs of a move */
	s32 pid, tid;
	s32 first; /* the task that it is about */
	u16 cpu;
	u8 kind;
	char state;
};

struct sched_samples;

/* `unwanted` has a bit for each kind. Free the result even after an error. */
FALLIBLE struct error *sched_samples_new(struct recording *recording, u64 unwanted,
					 bool keeps_switches, struct sched_samples **samples);
void sched_samples_free(struct sched_samples **samples);
FALLIBLE block_condenser sched_samples_condense;
