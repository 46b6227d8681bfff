/*
 * In a wall-clock profile, the threads that never ran: they have no sample on a CPU, and were
 * blocked in one place for nearly all of the recording. They become one thread with one frame.
 */
#pragma once

#include "profile/profile.h"

#define IDLE_COMMAND "[idle]"
#define IDLE_FRAME_NAME "[threads that never ran]"

/* A step of profile_shape(). It lists their names in the profile. */
void profile_fold_idle_threads(struct profile *profile);

static inline bool tally_is_idle(const struct profile *profile, const struct tally *tally)
{
	return profile->unshaped.idle_names.count && tally->self + 1 == profile->frames.count;
}
