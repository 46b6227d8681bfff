/* The notes that say when a profile cannot be trusted, and what to do about it. */
#pragma once

#include "profile/profile.h"

/* Tells of lost, throttled and undecoded data, and of a file that is not whole. */
void trust_note_recording(const struct recording *recording);
/* Gives a profile those as its warnings. Without a reader, it goes by the profile's own counts. */
void trust_add_warnings(struct profile *profile, const struct recording *recording);
/* Gives it its notes: on cut stacks, and on binaries that lack symbols or unwind tables. */
void trust_add_notes(struct profile *profile, const struct catalog *catalog);

void trust_tell(struct notices *notices, const text_vector *notes);
/* Adds a profile's warnings and notes to a list. Each may start with the name of the file. */
void trust_list(const struct profile *profile, bool names_file, text_vector *notes);
