/* The runs of interrupt handlers, soft interrupts and queued work, and the delay before each. */
#pragma once

#include "analysis/spread.h"
#include "profile/filter.h"
#include "replay/pairing.h"

enum work_class { WORK_INTERRUPT, WORK_SOFT_INTERRUPT, WORK_QUEUED, WORK_CLASSES };
enum work_moment { WORK_RAISED, WORK_BEGUN, WORK_ENDED, WORK_MOMENTS };

struct work_class_names {
	const char *name, *system, *events[WORK_MOMENTS]; /* an interrupt is not raised */
};

extern const struct work_class_names work_classes[WORK_CLASSES];

struct work_figures {
	struct spread lengths;
	struct span longest;
};

/* One kind of work on one CPU. */
struct work_row {
	char *name; /* "eth0:24", "(s)TIMER:1", "(w)vmstat_update" */
	s32 cpu;
	struct work_figures runs, delays;
};

struct work_run {
	const struct work_row *row;
	struct span run;
	u64 delay; /* 0 if it is not known */
	const char *stack; /* at its start, innermost first; or NULL */
};

struct kernel_work {
	/* The caller sets these. */
	const struct filter *filter;
	unsigned classes; /* a bit for each */
	const char *name; /* only this work, without its kind and number; or NULL */
	u32 max_stack;
	void (*visit)(void *context, const struct work_run *run); /* or NULL */
	void *context;

	VECTOR(struct work_row *) rows;
	struct span covered; /* from the first event to the last */
	u64 events, unpaired[WORK_MOMENTS];
};

/* Free it even after an error. */
FALLIBLE struct error *kernel_work_read(struct kernel_work *work, struct recording *recording);
void kernel_work_free(struct kernel_work *work);
