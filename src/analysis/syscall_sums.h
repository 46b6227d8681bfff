/* The count and the durations of each system call in each thread. Zero-filled sums are empty. */
#pragma once

#include "analysis/spread.h"
#include "analysis/system_call.h"

struct call_sums {
	s64 number;
	u64 errors;
	struct spread durations;
};

struct caller_sums {
	s32 tid;
	char *comm; /* the last that it had */
	u64 events; /* entries and exits */
	VECTOR(struct call_sums) calls;
};

struct syscall_sums {
	VECTOR(struct caller_sums *) threads;
	u64 events;
	struct pair_map by_id, places;
};

void syscall_sums_count_event(struct syscall_sums *sums, s32 tid, const char *comm);
void syscall_sums_add(struct syscall_sums *sums, const struct system_call *call);
/* The busiest thread comes last, and its costliest call first. Nothing may be added afterwards. */
void syscall_sums_sort(struct syscall_sums *sums);
void syscall_sums_free(struct syscall_sums *sums);
