/* To a user, "cycles" is one event, on whichever kind of core it was sampled. */
#pragma once

#include "profile/profile.h"

/* Makes one event of those that differ only in that, and names it without its PMU. */
void profile_merge_cores(struct profile *profile);
