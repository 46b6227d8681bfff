/*
 * Completes the samples of stopped threads with their stacks and the readings of probes, and holds
 * them for the thread that drains the rings.
 */
#pragma once

#include "base/workers.h"
#include "capture/probe_runner.h"
#include "kernel/tracee.h"

/* Set the first two. Any thread may use it. */
struct stopped_samples {
	const struct header *live;
	bool counts_waits;
	pthread_mutex_t mutex;
	struct output records;
	u64 last_take, earliest; /* anything earlier would come too late for the order of time */
};

/* What one tracer needs. Set the first two. */
struct sample_reader {
	struct probe_runner *runner;
	u64 stack_start; /* of the process's first thread, or 0 */
	struct output records, copy;
};

/* For a sample from sample_alarms_take(). It gets its whole stack and a reading only if the thread
 * is stopped with the sample's registers. False if the process needs no probe any more,
 * or has ceased to let us read it. */
bool stopped_samples_add(struct stopped_samples *samples, struct sample_reader *reader,
			 const struct record *record, const struct tracee_registers *registers);
/* As the last records of a round, with the time by the samples' clock. */
void stopped_samples_take(struct stopped_samples *samples, struct output *records, u64 time);
void sample_reader_free(struct sample_reader *reader);
