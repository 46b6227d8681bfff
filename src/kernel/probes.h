/* The kernel's lists of uprobes and kprobes. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct probe_event {
	bool in_kernel, on_return;
	char *event; /* "group:name" */
	char *place, *arguments;
	char *typed; /* the place as the user gave it, or NULL */
};

typedef VECTOR(struct probe_event) probe_event_vector;

/* Adds all that there are. */
FALLIBLE struct error *probes_list(const char *tracefs, probe_event_vector *probes);
void probes_free(probe_event_vector *probes);

char *probe_definition(const struct probe_event *probe);
FALLIBLE struct error *probe_add(const char *tracefs, const struct probe_event *probe);
FALLIBLE struct error *probe_delete(const char *tracefs, const struct probe_event *probe);
