/* The kernel's tracepoints. */
#pragma once

#include "base/output.h"
#include "kernel/host.h"

/*
 * The directory of tracefs, on the heap. Where it is not mounted and we may mount it, this is a
 * private mount that no other process sees and that ends with us.
 */
FALLIBLE struct error *tracefs_find(const struct host *host, char **directory);

/* Adds "system:name" for each tracepoint that the two patterns match. */
void tracefs_list(const char *directory, const char *system_pattern, const char *name_pattern,
		  text_vector *names);
/* These take "system:name". The id is -1 if it cannot be read. */
int tracefs_id(const char *directory, const char *name);
/* The section that lets a reader on any machine decode these tracepoints' samples. */
void tracefs_describe(const char *directory, const text_vector *names, struct output *section);
/* Where a field lies in its samples, or 0 if that cannot be read. */
u32 tracefs_field_offset(const char *directory, const char *name, const char *field);
