/*
 * Reads a profile in pprof's format. Each type of value becomes an event, but for a first one named
 * "samples", which gives the others their numbers of samples. docs/exporting.md has the rest.
 */
#pragma once

#include "profile/profile.h"

/* A comment that starts so names the event. It marks sear's own files, whose other comments are
 * notes on trust. */
#define PPROF_EVENT_COMMENT "sear event: "

struct pprof_file;

/* Gives NULL, and no error, for a file of another kind. A pipe is then untouched. */
FALLIBLE struct error *pprof_file_open(const char *path, bool force, struct pprof_file **file);
/* For the answer of a store: a Pprof__Profile that lies in the arena, which it takes over. Its
 * labels are the store's. Close it even after an error. */
FALLIBLE struct error *pprof_file_adopt(void *message, struct arena *arena, const char *name,
					struct pprof_file **file);
void pprof_file_close(struct pprof_file *file);
bool pprof_file_is_empty(const struct pprof_file *file);
const struct header *pprof_file_header(const struct pprof_file *file);

/* The catalog gets its binaries, and names the addresses that have no names. */
FALLIBLE struct error *pprof_file_load(struct pprof_file *file, struct catalog *catalog,
				       const struct profile_options *options,
				       struct profile *profile);
