/*
 * The batches that wait for one store: a directory with a compressed file for each. Any number of
 * agents may share it, and each sends whatever it finds, so one that was killed loses nothing.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct spool {
	char *directory;
	u64 limit; /* in bytes */
};

/* A file that this process alone is sending. */
struct spooled {
	char *path, *text; /* the text is NULL if the file is damaged */
	int fd;
};

/* Makes a directory for that store under `parent`. Free it even after an error. */
FALLIBLE struct error *spool_open(struct spool *spool, const char *parent, const char *store,
				  u64 limit);
void spool_free(struct spool *spool);

/* Replaces any batch of that source and time. The error's number is ENOSPC if it would pass the
 * limit, unless it is `forced`. */
FALLIBLE struct error *spool_put(const struct spool *spool, u64 source, u64 time, const char *text,
				 bool forced);
/* The oldest comes first. */
void spool_list(const struct spool *spool, text_vector *names);
/* False if another has it, or it is gone. Release it in any case. */
bool spool_take(const struct spool *spool, const char *name, struct spooled *spooled);
void spool_remove(const struct spool *spool, const struct spooled *spooled);
/* Keeps it under a name that is not listed. */
void spool_set_aside(const struct spooled *spooled);
void spooled_release(struct spooled *spooled);
