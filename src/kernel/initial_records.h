/* Records for what existed before the recording began, which the kernel will never announce. */
#pragma once

#include "kernel/target.h"
#include "perfdata/header.h"

struct initial_records {
	const struct host *host;
	const struct event *event; /* lays out the sample ids */
	struct output *records;
	bool skips_mappings;
	u64 time; /* 0, unless they say again what once was */
};

/* The kernel and its modules. False if their addresses are hidden from this user. */
bool initial_records_kernel(const struct initial_records *initial);
void initial_records_name(const struct initial_records *initial, int pid, int tid,
			  const char *comm);
void initial_records_namespaces(const struct initial_records *initial, int pid, int tid);
void initial_records_cgroups(const struct initial_records *initial);
/* A process's name, its threads and its mappings. */
void initial_records_process(const struct initial_records *initial, int pid);
/* The same for every process in the target. */
void initial_records_target(const struct initial_records *initial, const struct target *target);
