/* Makes a profile from a file: a recording, or a profile of pprof's. */
#pragma once

#include "hwtrace/itrace.h"
#include "profile/profile.h"

/* A zero-filled one is closed. */
struct profile_file {
	struct recording recording;
	struct pprof_file *pprof; /* NULL for a recording */
	/* Of its binaries. It lasts until the file is closed, for what sites.h finds. */
	struct catalog *catalog;
	/* If a store gives `pprof`: what the command keeps of that, and how to free it. */
	void *store;
	void (*free_store)(void *store);
};

/*
 * "-" is standard input, and `itrace` is NULL to leave a hardware trace alone. The profile gets its
 * description, by which a question can be planned. Close the file even after an error. It takes
 * over settings->debuginfod.
 */
FALLIBLE struct error *profile_file_open(struct profile_file *file, const char *path, bool force,
					 const struct binary_settings *settings,
					 const struct itrace *itrace, struct profile *profile);
/* Leaves only the catalog. */
void profile_file_close_source(struct profile_file *file);
void profile_file_close(struct profile_file *file);

/* Gives the profile the formats of the tracepoints. `raw` has them printed field by field. */
FALLIBLE struct error *profile_file_read_formats(struct profile_file *file, bool raw,
						 struct profile *profile);
FALLIBLE struct error *profile_file_filter(struct profile_file *file, const struct profile *profile,
					   const struct filter_options *options,
					   struct filter *filter);
/* Once. */
FALLIBLE struct error *profile_file_load(struct profile_file *file,
					 const struct profile_options *options,
					 struct profile *profile);

/* The same from a recording that was opened with READ_TWICE, and stays open. The profile starts
 * zero-filled or described, and is to be freed even after an error. */
FALLIBLE struct error *profile_load(struct profile *profile, struct recording *recording,
				    const struct profile_options *options);
/* Goes through all samples and stacks, after which binary_is_hit() says which binaries they lie in.
 */
FALLIBLE struct error *profile_find_hits(struct recording *recording);
