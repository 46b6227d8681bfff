/* `script --dlfilter`: a shared library, built for perf, that says which samples to keep. */
#pragma once

#include "profile/stream.h"

struct dlfilter;

/* Loads it, and calls its start(). What it prints comes in its place among the text of `out`.
 * Finish it even after an error. The arguments must outlive it. */
FALLIBLE struct error *dlfilter_start(const char *name, const char **arguments, size_t count,
				      struct stream *stream, struct output *out,
				      struct dlfilter **filter);
/* Calls its stop(), and frees it. It may be NULL. */
FALLIBLE struct error *dlfilter_finish(struct dlfilter *filter);
/* Those in the current directory, and those that perf has installed. */
void dlfilters_list(struct output *out, bool verbose);
