/* Copies binaries into the build-id cache, on a thread of its own, and keeps it to its limit. */
#pragma once

#include "binary/binary.h"
#include "capture/options.h"
#include "capture/shared_fd.h"

struct copier;

struct cache_job {
	enum binary_kind kind;
	const char *path;
	struct build_id id;
	struct shared_fd *file, *root; /* NULL for the file at the path, and for our own root */
	bool by_stamp; /* the id is made up, and only a Go program is copied */
};

FALLIBLE struct error *copier_new(const struct capture_options *options, struct fd_budget *budget,
				  struct copier **copier);
/* The job's parts stay the caller's. With `wait` the copy is made at once. */
void copier_add(struct copier *copier, struct cache_job job, bool wait);
/* Makes or replaces the copy at once. */
void copier_add_jit_file(struct copier *copier, const char *path, const struct build_id *id,
			 int fd);
/* Tells the user of the first map or dump that cannot be copied, with that errno. */
void copier_note_refusal(struct copier *copier, const char *path, int number);
bool copier_has_evicted(const struct copier *copier);
/* Waits for the copies, and frees the copier. Returns the first failure. */
FALLIBLE struct error *copier_finish(struct copier *copier);
