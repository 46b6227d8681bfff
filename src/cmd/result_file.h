/* The file that a command makes from a recording. */
#pragma once

#include "base/output.h"

typedef struct error *result_writer(void *context, struct output *out);

/* An error if `path` is the recording itself. */
FALLIBLE struct error *result_file_check(const char *path, const char *recording);
/* Only the files inside a recording that is a directory. */
FALLIBLE struct error *result_file_check_parts(const char *path, const char *recording);
/* It appears whole or not at all. "-" is standard output. */
FALLIBLE struct error *result_file_write(const char *path, result_writer *write, void *context);
