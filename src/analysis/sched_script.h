/* What each task of a recording of the scheduler did, as steps that a thread can take again. */
#pragma once

#include "replay/recording.h"

enum step_kind { STEP_RUN, STEP_SLEEP, STEP_WAKE };

struct sched_step {
	enum step_kind kind;
	u32 sleeper; /* the place of the task that is woken */
	/* Of a run. Of a sleep, 0 if another task ends it; else an interrupt did, after so long. */
	u64 length;
};

struct scripted_task {
	char *name;
	s32 tid;
	VECTOR(struct sched_step) steps;
};

struct sched_script {
	VECTOR(struct scripted_task) tasks; /* without the idle task */
	u64 counts[STEP_WAKE + 1];
};

/* Free the script even after an error. */
FALLIBLE struct error *sched_script_read(struct sched_script *script, struct recording *recording);
void sched_script_free(struct sched_script *script);
