/* The home directory, for settings that no shell has expanded and for the cache's usual place. It
 * is HOME, or else what the list of users gives. */
#pragma once

#include "cmd/command.h"

#define NO_CACHE_MESSAGE \
	"this user has no home directory for the cache. Set HOME or PERF_BUILDID_DIR."

/* Expands a leading ~ or ~USER. The result is on the heap, or NULL for NULL. */
FALLIBLE struct error *home_expand(const char *path, char **expanded);
/* The chosen directory, or else ~/.debug, or else an empty text. On the heap. */
FALLIBLE struct error *home_find_cache(const char *chosen, char **cache);
/* For a command that cannot do without the cache. */
FALLIBLE struct error *need_cache(const struct invocation *invocation);
