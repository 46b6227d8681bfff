/* Each turn on a CPU: how long the task had been off it, had waited for it, and then ran. */
#pragma once

#include "analysis/sched_events.h"
#include "analysis/spread.h"
#include "profile/filter.h"

/* The task's own open span is its time off the CPU. */
struct runner {
	struct task task;
	struct span ready;
	struct spread runs;
	u64 migrations;
};

struct cpu_turns {
	struct span turn; /* it has no start before the CPU's first switch */
	struct runner idle;
};

struct turn {
	u64 time_off, delay, length; /* each is 0 if its start is not known */
};

struct sched_turns {
	/* The caller sets its recording, task_size (at least a runner's) and keeps_switches. */
	struct schedule schedule;
	const struct filter *filter;
	/* For what passes the filter. Either may be NULL. */
	void (*visit_turn)(void *context, const struct sched_event *end, const struct turn *turn);
	void (*visit_wake_or_move)(void *context, const struct sched_event *event);
	void *context;

	/* After the pass, the schedule's tasks are sorted by id. */
	VECTOR(struct cpu_turns) cpus;
	struct span covered; /* from the first switch to the last */
	u64 task_count, runtime; /* of the tasks that ran */
	u64 switches;
};

/* Free the result even after an error. */
FALLIBLE struct error *sched_turns_play(struct sched_turns *turns);
void sched_turns_free(struct sched_turns *turns);
