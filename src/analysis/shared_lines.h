/* The cache lines that cores take from each other, and the code that touches each part of them. */
#pragma once

#include "analysis/access_counts.h"
#include "analysis/spread.h"
#include "kernel/topology.h"
#include "replay/recording.h"

/* What tells the users of a line apart, beside their offset. */
enum { USERS_BY_PID = 1, USERS_BY_TID = 2, USERS_BY_CODE = 4, USERS_BY_BINARY = 8 };

/* The counts that each CPU has for a user. */
struct cpu_accesses {
	s32 cpu;
	u64 snoops, stores;
};

struct line_accesses {
	struct access_counts counts;
	u64 physical, physical_changes; /* of its address, from sample to sample */
	u64 nodes; /* of the memory: a bit for each of the first 64 */
};

enum load_kind { LOAD_REMOTE, LOAD_LOCAL, LOAD_OTHER, LOAD_KINDS };

struct line_user {
	struct line_accesses accesses;
	u64 offset, ip;
	s32 pid, tid;
	u8 cpumode;
	const char *comm;
	const struct site *code, *data; /* each may be NULL */
	struct spread latencies[LOAD_KINDS];
	VECTOR(struct cpu_accesses) cpus; /* in order */
	char *line, *member; /* for the lines that are shown; "" if it is not known */
};

struct shared_line {
	struct line_accesses accesses;
	u64 address;
	VECTOR(struct line_user *) users;
};

struct shared_lines {
	/* The caller sets these. */
	u64 snoops; /* the set of counts by which lines are chosen and sorted */
	unsigned user_keys;
	bool shows_all;

	struct access_counts total, of_shared;
	u64 shared_count;
	VECTOR(struct shared_line *) lines; /* to be shown, in order; and so are their users */
	topology cpus;
};

/* They point into the recording, which must have been opened with READ_TWICE. Free them even after
 * an error. */
FALLIBLE struct error *shared_lines_read(struct shared_lines *lines, struct recording *recording);
void shared_lines_free(struct shared_lines *lines);
