/* What the samples of a wall-clock profile tell of locks, and of who ends a wait. */
#pragma once

#include "capture/options.h"
#include "perfdata/sample.h"
#include "replay/machine.h"

/* The thread that a sample of a selector with a woken_offset wakes. */
s32 wake_up_thread(const struct selector *selector, const struct sample *sample);
/* Replaces the chain by the waker's, which ends in the frames that say what kind of waker it is.
 * False if that is for another sample to tell. */
bool wake_up_chain(const struct sample *sample, const struct scene *scene, bool has_exited,
		   u64_vector *chain);
/* The futex for which a thread leaves the CPU at a sample of a context switch, or 0. */
u64 futex_at_switch(const struct sample *sample, const struct scene *scene);
