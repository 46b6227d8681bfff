/* The commands that a summary's figures call for. */
#pragma once

#include "analysis/summary.h"

#define MOST_NEXT_STEPS 2

/* The texts are on the heap. The command is safe to paste into a shell. */
struct next_step {
	char *command, *reason;
};

typedef VECTOR(struct next_step) next_step_vector;

/* What goes into the commands. */
struct step_words {
	const char *input; /* the options that name it, each after a blank; or empty */
	const char *workload; /* quoted already, or the options that attach; or NULL */
	u64 slow_limit; /* from which marked calls are slow, if that is worth a look; or 0 */
};

void next_steps_find(const struct summary *summary, const struct step_words *words,
		     next_step_vector *steps);
void next_steps_free(next_step_vector *steps);
