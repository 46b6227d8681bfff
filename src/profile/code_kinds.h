/* Whose code a frame is, by its binary, its source file and its name. docs/summary.md has the
 * rules. */
#pragma once

#include "profile/profile.h"

enum code_kind {
	CODE_OWN,
	CODE_STANDARD, /* system headers, and a language's own library and runtime */
	CODE_LIBRARY,
	CODE_KERNEL,
	CODE_UNPLACED,
};

enum code_kind frame_code_kind(const struct frame *frame);
/* The same for each of a profile's frames. On the heap. */
u8 *profile_code_kinds(const struct profile *profile);

bool dso_is_libc(const struct dso *dso);
/* Whether it is the executable of a process, and no library or kernel. */
bool dso_is_program(const struct dso *dso);
