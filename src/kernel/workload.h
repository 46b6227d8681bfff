/* The command that we measure. It is forked first and waits, so that counters can be opened on it.
 */
#pragma once

#include "kernel/host.h"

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

struct workload_setting {
	bool output_to_stderr; /* the command's standard output goes to ours for errors */
	char *variable; /* NAME=VALUE for its environment, or NULL */
};

/* The file that a command's name stands for, on the heap; or NULL. */
char *workload_find(const char *name);
FALLIBLE struct error *workload_fork(struct workload *workload, const struct host *host,
				     char *const *argv, struct workload_setting setting);
/* Lets it exec, and reports if that fails. */
FALLIBLE struct error *workload_start(struct workload *workload);
/* Starts it and waits. A "stop" that comes meanwhile ends it; one that came before lets it run. The
 * watch is active. */
FALLIBLE struct error *workload_run(struct workload *workload, const struct signal_watch *signals);
/* Reaps it if it has ended. */
bool workload_has_ended(struct workload *workload);
/* Ends it if it still runs, and reaps it. One that never started just exits. */
void workload_stop(struct workload *workload);
/* Notes the signals that have come. True once we have been told to stop. */
bool workload_take_signals(struct workload *workload, const struct signal_watch *signals);

/* Its exit code, or 128 plus the signal that ended it, as a shell gives it. */
int workload_exit_code(const struct workload *workload);
