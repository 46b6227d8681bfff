/*
 * Opens the files that a profiled process names. That process may be hostile, and we may be root,
 * so a path is resolved as if the process's root were ours, and only a regular file is opened.
 */
#pragma once

#include "kernel/host.h"

#define LARGEST_NAMED_FILE (16384ULL * MIB)

/* The kernel's name for a mapped file has no links, so a link on that path has been put there. */
enum links { LINKS_REFUSED, LINKS_FOLLOWED };

/* All give a descriptor, or -1 with errno set: ELOOP for a link that is refused, ENODEV or EISDIR
 * for a file that is not regular, and EFBIG for one above the limit. */

/* A thread's root directory, for the next two. */
int root_of_thread(const struct host *host, int tid);
/* `root` is any directory, or -1 for our own root. */
int root_open_directory(int root, const char *path);
int root_open_file(const struct host *host, int root, const char *path, enum links links);
/* For the links of procfs, such as PID/exe, which lead to the very file that the process has. */
PRINTF(2, 3) int procfs_open_linked(const struct host *host, const char *name_format, ...);
