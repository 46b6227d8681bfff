/* Script files: finding those that are installed, and writing one to start from. */
#pragma once

#include "replay/recording.h"

#define STARTER_NAME "perf-script.py"

/* A file, or the name of an installed script. On the heap. */
FALLIBLE struct error *script_find(const char *name, char **path);
void scripts_list(struct output *out, struct notices *notices);
/* A handler for each of the recording's tracepoints. It never replaces a file. */
FALLIBLE struct error *script_write_starter(struct recording *recording);
