/* Files and directories. The functions that return no error leave the cause in errno. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <sys/stat.h>

void close_scoped(int *fd);
#define AUTO_CLOSE SCOPED(close_scoped)

/* Opens a regular file to read. A path from a recording may name a FIFO or a device: those fail. */
int file_open_regular(const char *path);

/* The whole contents with a NUL after them, on the heap, or NULL, as for one above 1 GiB. `size`
 * may be NULL. */
char *file_read_fd(int fd, size_t *size);
char *file_read(const char *path, size_t *size);
/* A short file such as sysfs has, without the white space around it, or NULL. */
PRINTF(1, 2) char *file_read_value(const char *path_format, ...);
PRINTF(2, 3) int file_read_int(int otherwise, const char *path_format, ...);

bool file_write_all(int fd, const void *bytes, size_t size);
/* Copies from the current position of one descriptor to its end. */
bool file_copy_rest(int from, int to);
bool file_exists(const char *path);

static inline bool file_is_same(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Makes the directories that lead to a file. */
bool file_make_parents(const char *path, mode_t mode);
/* Adds a directory's entries in sorted order, without the hidden ones. */
PRINTF(2, 3) bool file_list(text_vector *names, const char *path_format, ...);

/* The mode that the umask gives to a new file. Call it from one thread at a time. */
mode_t file_usual_mode(void);

/* A file that appears under its name whole or not at all. */
struct new_file {
	int fd;
	char *path;
	char *temporary;
};

FALLIBLE struct error *new_file_begin(struct new_file *file, const char *path, mode_t mode);
/* Publishes the file if `written`, else removes it and reports errno. */
FALLIBLE struct error *new_file_end(struct new_file *file, bool written);

#define SCRATCH_ADVICE "Set TMPDIR to a directory with room for it."
/* An empty file that has no name, in TMPDIR. */
FALLIBLE struct error *scratch_file_open(int *fd);

/* How many files the process may have open. */
u64 file_limit(void);
