/* Pairs the entries and exits of system calls, and prints each call or their sums. */
#pragma once

#include "capture/pipeline.h"
#include "perfdata/tracepoints.h"

struct syscall_log_options {
	bool summary, only_summary, only_failures, whole_times;
	u64 least_duration;
};

struct syscall_log;

/* The events are raw_syscalls:sys_enter, then sys_exit, and then any that give file names. */
struct syscall_log *syscall_log_new(struct output *out, const struct syscall_log_options *options,
				    const struct tracepoints *formats, const char *tracefs);
struct sink syscall_log_sink(struct syscall_log *log);
/* Prints the calls that have not returned, the summary, and any warning. */
void syscall_log_finish(struct syscall_log *log, struct notices *notices);
void syscall_log_free(struct syscall_log *log);
