/* The notes on standard error that say when a profile cannot be trusted, and what to do about it.
 */
#pragma once

#include "profile/profile.h"

/* Lost, throttled and undecoded data, and a file that is not whole. */
void trust_note_recording(const struct recording *recording);
/* Binaries in which a noticeable share of the samples has no name. */
void trust_note_profile(const struct profile *profile);
