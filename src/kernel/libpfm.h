/*
 * The names and codes that libpfm has for this CPU's cores. It declares its own perf_event_attr, so
 * nothing here may include the kernel's.
 */
#pragma once

#include "base/error.h"

struct libpfm_event {
	const char *name; /* as perf spells it: "mem_load_retired.l3_miss" */
	const char *terms, *description;
	u32 type;
};

typedef void libpfm_visitor(void *context, const struct libpfm_event *event);

/* Fails if the library is not installed. A CPU that it does not know has no events. */
FALLIBLE struct error *libpfm_list(libpfm_visitor *visit, void *context);
/* Whether the user has named a CPU for it to assume. */
bool libpfm_is_forced(void);
