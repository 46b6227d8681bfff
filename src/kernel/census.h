/* Records for what existed before the recording began, which the kernel will never announce. */
#pragma once

#include "kernel/target.h"
#include "perfdata/header.h"

struct census {
	const struct host *host;
	const struct event *event; /* lays out the sample ids */
	struct output *records;
	bool skips_mappings;
};

/* The kernel and its modules. False if their addresses are hidden from this user. */
bool census_kernel(const struct census *census);
void census_name(const struct census *census, int pid, int tid, const char *comm);
void census_namespaces(const struct census *census, int pid, int tid);
void census_cgroups(const struct census *census);
/* A process's name, its threads and its mappings. */
void census_process(const struct census *census, int pid);
/* The same for every process in the target. */
void census_target(const struct census *census, const struct target *target);
