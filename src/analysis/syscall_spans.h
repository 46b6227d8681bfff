/*
 * Pairs the entries and exits of system calls. It takes the two tracepoints of raw_syscalls,
 * from the rings or from a file. A call's own tracepoint, if there is one, may add a file's name.
 * All other events are passed over.
 */
#pragma once

#include "analysis/open_files.h"
#include "analysis/syscall_sums.h"
#include "perfdata/tracepoints.h"
#include "replay/machine.h"

struct syscall_choice {
	bool numbers[MAX_SYSCALLS], other_numbers;
	/* These two leave the sums alone. */
	bool only_failures;
	u64 least_duration;
};

struct syscall_spans {
	/* The caller sets these. */
	const struct syscall_choice *choice;
	/* In the order of their ends. The call lasts only for the visit. May be NULL. */
	void (*visit)(void *context, const struct system_call *call);
	void *context;
	struct syscall_sums *sums; /* or NULL */
	/* Gives the text of an entry's stack, on the heap. It may be NULL. */
	char *(*describe_stack)(const struct sample *sample, const struct scene *scene);
	/* A bit for each argument that is a descriptor. NULL if no names are wanted. */
	u32 (*find_descriptors)(void *context, s64 number);

	u64 origin; /* the time of the first event */
	u64 lost_records, lost_samples;
	struct open_files files; /* the caller may set its procfs */

	VECTOR(struct syscall_decoder) decoders; /* by event */
	struct pairing callers;
};

/* It fails if the events do not give every entry and exit. The formats must
 * outlive the spans. Free those even after an error. */
FALLIBLE struct error *syscall_spans_open(struct syscall_spans *spans, const struct header *header,
					  const struct tracepoints *formats);
void syscall_spans_take_sample(struct syscall_spans *spans, const struct sample *sample,
			       const struct scene *scene);
void syscall_spans_take_record(struct syscall_spans *spans, const struct record *record);
/* Visits the calls that have not returned. */
void syscall_spans_finish(struct syscall_spans *spans);
void syscall_spans_free(struct syscall_spans *spans);
