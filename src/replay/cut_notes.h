/* How much of an event's weight has cut stacks, why, and what to do about it. */
#pragma once

#include "perfdata/sample.h"
#include "replay/machine.h"
#include "replay/notes.h"

/* A zero-filled one has seen none. */
struct cut_stacks {
	struct share all;
	struct share without_stack; /* the kernel found no user stack to copy */
	struct blame_list no_rule;
	struct share by_cause[CUT_CAUSE_COUNT]; /* the others */
};

/* `last.binary` and `address` give the last frame, if it is mapped. `alone`: it is a kernel
 * sample's only user frame. */
void cut_stacks_add(struct cut_stacks *cuts, struct blame last, u64 address, bool alone,
		    enum cut_cause cause);
/* The same for a sample as the recorder has it, if its stack is cut. */
void cut_stacks_add_sample(struct cut_stacks *cuts, const struct sample *sample,
			   const struct scene *scene);
void cut_stacks_free(struct cut_stacks *cuts);

/* `without_bpf` is the recorder's account of why it had only the kernel's copy, and of what to do;
 * others pass NULL. */
void note_cut_stacks(struct cut_stacks *cuts, const struct note_basis *basis,
		     const char *without_bpf);
