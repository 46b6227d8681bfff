/*
 * The mappings that a process has now, from /proc/PID/maps.
 *
 * Some programs move their code onto anonymous memory at the same address, to get huge pages. The
 * rest of the file is then still mapped around the place, and tells what belongs there. Such memory
 * is listed as the part of the file that it replaces.
 */
#pragma once

#include "base/vector.h"
#include "kernel/host.h"

struct process_mapping {
	u64 start, end, offset, inode;
	u32 major, minor, protection, flags;
	const char *path;
};

struct process_mappings {
	VECTOR(struct process_mapping) list;
	char *text;
};

/* The list is empty if the thread has ended, or may not be looked at. */
struct process_mappings process_mappings_read(const struct host *host, int pid, int tid);
void process_mappings_free(struct process_mappings *mappings);
