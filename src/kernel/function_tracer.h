/*
 * The kernel's function tracers, in a tracing instance of our own. Where the kernel has a tracer or
 * a setting only outside instances, we borrow its main one, if nobody uses that. A process of ours
 * puts everything back when we end, however we end.
 */
#pragma once

#include "base/error.h"
#include "kernel/host.h"

struct tracer_setting {
	const char *file;
	char *value;
	bool is_list; /* the value is added to those before it */
	bool is_global; /* instances lack the file */
};

typedef VECTOR(struct tracer_setting) tracer_setting_vector;

/* A zero-filled one is closed. */
struct function_tracer {
	char *directory;
	int pipe, lock, restorer, restorer_pid; /* descriptors, and a process */
};

/* `name` is function or function_graph. It traces nothing until it is switched on. Close it even
 * after an error. */
FALLIBLE struct error *function_tracer_open(struct function_tracer *tracer, const char *tracefs,
					    const char *name,
					    const tracer_setting_vector *settings);
FALLIBLE struct error *function_tracer_switch(const struct function_tracer *tracer, bool on);
void function_tracer_close(struct function_tracer *tracer);
/* An error unless the kernel has that tracer. */
FALLIBLE struct error *function_tracer_check(const char *tracefs, const char *name);
