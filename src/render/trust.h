/* The notes on standard error that say when a profile cannot be trusted, and what to do about it.
 */
#pragma once

#include "profile/profile.h"

/* Lost, throttled and undecoded data, and a file that is not whole. */
void trust_note_recording(const struct recording *recording);
/* Cut stacks, and binaries that lack symbols or unwind tables. */
void trust_note_profile(const struct profile *profile);
