/*
 * Finds the file behind a mapping record, though the process may be in a container, or gone, and
 * the file deleted or replaced. It keeps one descriptor for each root and each /tmp that processes
 * share, and lets go of those that nothing has needed for a while.
 */
#pragma once

#include "capture/shared_fd.h"
#include "kernel/host.h"
#include "perfdata/record.h"

struct mapped_files;

/* The caller closes the first, and drops the second. */
struct found_file {
	int fd; /* or -1 */
	struct shared_fd *root; /* in which its neighbours are; NULL for our own */
	struct build_id id;
	u64 stamp; /* see file_identity.h */
};

struct mapped_files *mapped_files_new(const struct host *host, struct fd_budget *budget);
void mapped_files_free(struct mapped_files *files);

/* These two are for one thread. */
struct found_file mapped_files_find(struct mapped_files *files, const struct mmap_fields *mmap);
/* A thread's /tmp, or ours if the thread is gone; or NULL. The caller drops it. */
struct shared_fd *mapped_files_tmp(struct mapped_files *files, s32 tid);

/* For any thread. An open directory keeps its file system mounted. */
void mapped_files_close_unused(struct mapped_files *files);
