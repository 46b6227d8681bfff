/* The command that we measure. It is forked first and waits, so that counters can be opened on it.
 */
#pragma once

#include "base/error.h"

#define WORKLOAD_WAITING_NAME "sear-exec"

struct workload {
	int pid; /* 0 when there is none, or once it has been reaped */
	const char *name;
	int channel;
	int status; /* as wait() gives it */
	int interrupted_by; /* the signal that told us to stop */
	bool nudged; /* SIGUSR2 has come; the caller clears it */
	bool stopped; /* we had to end it */
	u64 user_time, system_time;
};

/* With `output_to_stderr`, the command's standard output goes to ours for errors. */
FALLIBLE struct error *workload_fork(struct workload *workload, char *const *argv,
				     bool output_to_stderr);
/* Lets it exec, and reports if that fails. */
FALLIBLE struct error *workload_start(struct workload *workload);
void workload_wait(struct workload *workload);
/* Reaps it if it has ended. */
bool workload_has_ended(struct workload *workload);
/* Ends it if it still runs, and reaps it. One that never started just exits. */
void workload_stop(struct workload *workload);
/*
 * Routes the signals that mean "stop", and the end of a child, to a descriptor to poll; and turns a
 * closed pipe or a size limit into a failed write. Call it after the fork.
 */
int workload_watch_signals(bool with_nudges);
/* Empties that descriptor. True once we have been told to stop. */
bool workload_take_signals(struct workload *workload, int signals);

/* Its exit code, or 128 plus the signal that ended it, as a shell gives it. */
int workload_exit_code(const struct workload *workload);
