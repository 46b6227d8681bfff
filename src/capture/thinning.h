/*
 * Where the recorder cannot keep up, it keeps one sample in so many, and each weighs for those that
 * were left out. That lowers the rate evenly; a full ring would lose whole stretches of time. The
 * kernel cannot do it, since it does not pass a new rate on to the threads that have inherited an
 * event.
 */
#pragma once

#include "perfdata/sample.h"

#include <stdatomic.h>

struct thinning_counts {
	u64 kept, weighed_for; /* the second are the samples that those stand for besides */
};

/* A zero-filled one keeps all. Any thread may use it. */
struct thinning {
	atomic_uint for_copying, for_unwinding; /* one in two to the power of the larger is kept */
	_Atomic u64 kept, weighed_for;
};

/* `backlog` is the bytes that wait to be unwound or written. */
void thinning_see_backlog(struct thinning *thinning, size_t backlog);
/* How many samples this one stands for, or 0 if it is left out. */
u32 thinning_weigh(const struct thinning *thinning, const struct sample *sample);
/* Gives that weight to a copy of the sample's record. */
void thinning_apply(const struct sample *sample, u32 weight, void *copy);
void thinning_count(struct thinning *thinning, struct thinning_counts counts);
/* Adds one if samples have been left out since the last call, and gives how many. */
u64 thinning_take_note(struct thinning *thinning, text_vector *notes);
