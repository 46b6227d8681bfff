/*
 * A hybrid CPU has a PMU for each kind of core, so what the user calls "cycles:u" is several
 * events, such as "cpu_core/cycles/u" and "cpu_atom/cycles/u". Files tell that only by these names.
 */
#pragma once

#include "base/types.h"

/* Whether it starts with the PMU of a core that may be one of several kinds. */
bool core_event_names_kind(const char *name);
/* "cycles:u", on the heap. */
char *core_event_plain_name(const char *name);

/* For each name, the first event that is the same on another kind, or its own index. A name may be
 * NULL. The result is on the heap. */
u32 *core_events_match(const char *const *names, size_t count);
