/* A profile's list of samples in time order, from those that its workers have made. */
#pragma once

#include "profile/profile.h"

void moments_join(struct profile *profile, timed_sample_vector *const *lists, size_t count);
