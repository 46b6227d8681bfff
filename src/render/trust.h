/* The notes on standard error that say when a profile cannot be trusted, and what to do about it.
 */
#pragma once

#include "profile/profile.h"

/* Lost, throttled and undecoded data, and a file that is not whole. */
void trust_note_recording(const struct recording *recording);
/* Both kinds, added to a list and not printed. Each may start with the name of the file. */
void trust_list(const struct profile *profile, bool names_file, text_vector *notes);
/* Cut stacks, and binaries that lack symbols or unwind tables. */
void trust_note_profile(const struct profile *profile);
/* The same, with shares of what passes the filters if `relative` is set. */
void trust_note_shares(const struct profile *profile, bool relative);
