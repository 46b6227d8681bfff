/* Plays the scheduler's tracepoints in time order, as events about tasks. Each analysis pairs them
 * in its own way. Tasks that have ended are kept, since the results have a row for each. */
#pragma once

#include "analysis/sched_samples.h"
#include "replay/pairing.h"
#include "replay/recording.h"

/* A reader's own struct for a task starts with this. CPUs share the idle task, whose id is 0. */
struct task {
	struct paired_thread thread;
	s32 pid, parent; /* -1 while unknown */
	bool renamed; /* set by each record that names it */
	const char *name; /* see schedule_name() */
	u32 name_epoch;
};

struct sched_event {
	enum sched_kind kind;
	/* Its time, CPU and thread; all of it for a switch, if the schedule keeps those. */
	const struct sample *sample;
	struct task *task; /* that leaves the CPU, is woken, has run, or moves */
	struct task *next; /* of a switch */
	char state; /* in which a task leaves the CPU: 'R' if it could go on */
	s64 runtime; /* this may include some that come later */
	s64 from_cpu, to_cpu;
};

struct schedule {
	/* The caller sets these. */
	struct recording *recording;
	size_t task_size;
	void (*visit)(void *context, const struct sched_event *event);
	void *context;
	u64 unwanted; /* a bit for each kind of event */
	bool keeps_switches;

	u32 cpu_count; /* it grows if a sample has a higher CPU than the header says */
	struct pairing tasks;
	struct sample sample;
};

/* Free the schedule even after an error. */
FALLIBLE struct error *schedule_play(struct schedule *schedule);
void schedule_free(struct schedule *schedule);

struct task *schedule_task(struct schedule *schedule, s32 tid);
/* As of now. Printable and interned. */
const char *schedule_name(struct schedule *schedule, struct task *task);
