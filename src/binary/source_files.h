/* The text of the source files that debug information names. A zero-filled set is empty. */
#pragma once

#include "base/intern.h"
#include "base/vector.h"

#include <time.h>

#define MAX_SOURCE_SIZE (64 * MIB)

struct source_file {
	const char *path; /* where it was looked for */
	const char *fault; /* why it has no lines, or NULL */
	time_t modified;
	char *text;
	VECTOR(const char *) lines;
};

struct source_files {
	/* For source that has moved: so many leading directories are replaced by the prefix. */
	const char *prefix;
	int strip;
	const char *symfs;

	struct intern_pool pool;
	struct pair_map by_path;
};

/* Reads a file once. A relative name starts from `directory`, which may be NULL. */
NEVER_NULL const struct source_file *source_files_get(struct source_files *files,
						      const char *directory, const char *name);
void source_files_free(struct source_files *files);

/* A line by its number: printable, and without its indentation. On the heap, or NULL. */
char *source_file_line(const struct source_file *file, u32 number);
/* A note on the heap if that line is missing or may not be what was `recorded` (0 if unknown); or
 * NULL. */
char *source_file_doubt(const struct source_file *file, u32 number, time_t recorded);
