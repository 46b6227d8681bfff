/* The inside of a machine, for the two files that make it up. */
#pragma once

#include "replay/machine.h"

/* A value that holds from an epoch on. */
struct version {
	u32 since;
	const void *value;
};

typedef VECTOR(struct version) history;

struct process {
	history spaces;
	u32 program; /* for its new mappings */
	u64 exec_time; /* of that program, where the machine is told the time */
};

struct thread {
	s32 pid;
	u64 exit_time; /* 0 while it lives, and where the machine is not told the time */
	history comms;
	struct process *process;
	struct process own_process;
};

/* A jitdump file whose loads are being applied as their times come. */
struct jit_log {
	struct binary *dump;
	struct process *process;
	const struct jit_load *next, *end;
};

struct machine {
	const struct header *header;
	VECTOR(struct jit_log) jit_logs;
	struct pair_map logged_processes;
	struct catalog *catalog;
	struct arena arena;
	u32 epoch;
	/* For each thread id, the history of the threads that have had it. */
	struct pair_map threads_by_id;
	VECTOR(history *) histories;
	struct process kernel;
	struct pair_map staying; /* whether a binary stays loaded in a program, plus one */
	struct binary *kernel_image;
	const char *kernel_path;
	u64 time;
};

/* Before the first version, that one if `backdate` is set, or else NULL. */
static inline const void *value_at(const history *versions, u32 epoch, bool backdate)
{
	size_t count = versions->count;

	if (count && versions->items[count - 1].since > epoch)
		count = MAX(vector_partition_point(versions, version, version->since <= epoch),
			    backdate);
	return count ? versions->items[count - 1].value : NULL;
}

void machine_change(struct machine *machine, history *versions, const void *value);
/* NULL if there is none. */
struct thread *machine_find_thread(const struct machine *machine, s32 tid, u32 epoch);
/* Adds it if there is none. */
struct thread *machine_get_thread(struct machine *machine, s32 pid, s32 tid);
