/* Fetches files by build id from debuginfod servers. Nothing is fetched unless one of these is
 * made. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

struct debuginfod;

/* `urls` is "system" for those in DEBUGINFOD_URLS. It changes the environment, so call it before
 * any thread starts. */
FALLIBLE struct error *debuginfod_new(const char *urls, struct notices *notices,
				      struct debuginfod **servers);
void debuginfod_free(struct debuginfod *servers);

/* The path of a local copy, on the heap, or NULL. `servers` may be NULL. Any thread may call it. */
char *debuginfod_fetch(struct debuginfod *servers, const struct build_id *id, bool executable);
