/* The kernel's lists of uprobes and kprobes. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct probe {
	bool in_kernel, on_return;
	char *event; /* "group:name" */
	char *place, *arguments;
};

typedef VECTOR(struct probe) probe_vector;

/* Adds all that there are. */
FALLIBLE struct error *probes_list(const char *tracefs, probe_vector *probes);
void probes_free(probe_vector *probes);

FALLIBLE struct error *probe_add(const char *tracefs, const struct probe *probe);
FALLIBLE struct error *probe_delete(const char *tracefs, const struct probe *probe);
