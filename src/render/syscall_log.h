/* The text of `trace`: a line for each system call, and their sums. */
#pragma once

#include "analysis/syscall_spans.h"
#include "kernel/target.h"
#include "replay/sink.h"

struct syscall_log_options {
	struct syscall_choice choice;
	bool summary, only_summary, whole_times, stacks;
	bool misses_threads; /* they could close a descriptor unseen */
	const char *tracefs; /* it names the arguments; NULL to show six numbers */
};

struct syscall_log;

/* Free the log even after an error. */
FALLIBLE struct error *syscall_log_new(struct output *out,
				       const struct syscall_log_options *options,
				       const struct header *header,
				       const struct tracepoints *formats, struct syscall_log **log);
/* For running processes, all of whose threads are traced: has it look their descriptors up. */
void syscall_log_look_at(struct syscall_log *log, const struct host *host,
			 const struct target *target);
struct sink syscall_log_sink(struct syscall_log *log);
/* Prints the calls that have not returned, and the summary. */
void syscall_log_finish(struct syscall_log *log);
/* For the rings. A recording counts its own losses. */
void syscall_log_warn_of_losses(const struct syscall_log *log, struct notices *notices);
void syscall_log_free(struct syscall_log **log);
