/*
 * A thread of ours that holds one process under ptrace, and serves the stops of all its threads.
 *
 * It swallows the signals of alarms and passes on all others. It leaves when the process ends, runs
 * another program, or is stopped by a signal. It leaves by ending, which detaches the threads that
 * sleep without waking them.
 */
#pragma once

#include "capture/sample_alarms.h"
#include "capture/stopped_samples.h"

/* What all tracers share. */
struct tracing {
	const struct capture_options *options;
	struct probe_settings *settings;
	struct sample_alarms *alarms;
	struct stopped_samples samples;
};

struct tracer;

/* NULL if there is no room for a thread. */
struct tracer *tracer_start(struct tracing *tracing, s32 pid);
/* Ask often: a tracer may need this call to get on. */
bool tracer_has_left(const struct tracer *tracer);
/* Has it leave, and frees it. Gives the errno with which the process was refused to it, or 0. */
int tracer_end(struct tracer *tracer);
