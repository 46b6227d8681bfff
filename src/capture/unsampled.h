/*
 * Finds what the samples have missed of short-lived tasks.
 *
 * Each new process or thread gets its own copy of an event, which counts a whole period before its
 * first sample. What it has counted since its last sample is dropped when it ends. The kernel still
 * adds that to the event's total, which is read when the recording is over.
 */
#pragma once

#include "capture/capture.h"

struct sampled_weight {
	u64 samples, period;
};

/* A zero-filled one has seen nothing. */
struct unsampled {
	VECTOR(struct sampled_weight) by_event;
	u64 ended_tasks, lost, lost_in_rings;
	u64 counted; /* at the last unsampled_take() */
	bool throttled;
};

/* For every record, whether or not it is written. `sample` is NULL for the other kinds. */
void unsampled_see(struct unsampled *seen, const struct record *record,
		   const struct sample *sample);
/* Once sampling has stopped: appends a record for each event of which much is missing. */
void unsampled_add_records(const struct unsampled *seen, const struct capture *capture,
			   struct output *records);
/* Instead, while a timer samples: the most time that tasks have taken with them since the last
 * call, or 0 if that is little. */
u64 unsampled_take(struct unsampled *seen, const struct capture *capture);
void unsampled_free(struct unsampled *seen);
