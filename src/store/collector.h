/*
 * The agent's sink: samples from the rings become a batch for each interval, which goes to the
 * spool. The caller's thread drains the rings, and a second one does all the rest.
 */
#pragma once

#include "capture/capture.h"
#include "store/batch.h"
#include "store/sender.h"

struct collector_options {
	const label_vector *labels;
	u64 interval; /* a second or more */
	const struct spool *spool;
	struct sender *sender;
	const char *cgroup; /* the only one to keep, where the kernel cannot choose; or NULL */
};

/* Until the workload or the target ends, or a signal tells it to stop. The capture is open. */
FALLIBLE struct error *collector_run(struct capture *capture,
				     const struct collector_options *options);
