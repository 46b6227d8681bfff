/* The steps of profile_shape() that name functions, and that decide which frames are of one. */
#pragma once

#include "profile/profile.h"

/* Where readable names are not to be shown, they become the frames' other names. */
void profile_rename_functions(struct profile *profile, unsigned readable);
void profile_join_functions(struct profile *profile, unsigned readable);
