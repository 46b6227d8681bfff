/* What is measured: some threads on any CPU, or every thread on some CPUs. */
#pragma once

#include "base/error.h"
#include "kernel/host.h"

/* The options as they were typed. */
struct target_options {
	const char *pids, *tids, *cpus;
	const char *user; /* all of whose processes are meant */
	bool all_cpus;
	bool descendants; /* of the processes in `pids` too */
	bool by_thread; /* one counter follows each thread from CPU to CPU */
};

struct target_thread {
	int pid, tid;
};

struct target {
	int_vector cpus;
	/* One entry of -1 when every thread is measured. */
	VECTOR(struct target_thread) threads;
	bool whole_cpus; /* -a or -C, without -p or -t */
	bool attached; /* -p or -t */
	bool single_threads; /* -t */
	bool all_threads; /* each of the system's, by itself */
	bool by_thread; /* its one CPU is -1 */
	u32 catch_ups;
	u32 children_left_out; /* after target_note_children() */
};

/* The calling thread, on any CPU. */
extern const struct target own_thread;

/* `workload` is the process that we started, or 0. With no choice at all, the target is the system.
 */
FALLIBLE struct error *target_resolve(const struct host *host, const struct target_options *options,
				      int workload, struct target *target);
/* Turns a target of whole CPUs into one of every thread that there is. */
void target_use_all_threads(const struct host *host, struct target *target);
/*
 * A thread that starts while counters are being opened may or may not inherit them. Call this once
 * they are open: if it adds such threads, close the counters and open them again.
 */
bool target_catch_up(const struct host *host, const struct target_options *options,
		     struct target *target);
/* Tells the user if the attached processes have children that are not measured. */
void target_note_children(const struct host *host, const struct target_options *options,
			  struct target *target);
void target_free(struct target *target);

/* Whether any attached process, or thread with -t, still runs. */
bool target_is_alive(const struct host *host, const struct target *target);

/* The numbered entries of a procfs directory: processes, or one's threads. */
bool procfs_list_ids(const char *directory, int_vector *ids);
/* The numbers in a line of /proc/PID/status, such as "Tgid": the last of them, or -1. */
int procfs_status_number(const struct host *host, int pid, const char *field);
/* Reads another process's memory, up to the first page that is not mapped. Returns the size, or -1.
 */
s64 process_read(int pid, u64 address, void *buffer, size_t size);
