/*
 * Keeps the cache to its size while a recording adds to it.
 *
 * A limit that the user has set holds for the whole cache. The usual limit must not destroy what
 * perf, an earlier release or the user has put there. So a recording marks the entries that it
 * creates, and the usual limit counts and removes only those.
 */
#pragma once

#include "cache/store.h"

/* For `bytes`. */
#define CACHE_USUAL_LIMIT UINT64_MAX
#define CACHE_NO_LIMIT 0

/* Set the first two; the rest starts at zero. */
struct cache_limit {
	const char *directory;
	u64 bytes;
	u64 room; /* that may be taken before the cache is looked at again */
	u64 removed_entries, removed_bytes;
};

u64 cache_limit_bytes(const struct cache_limit *limit);
/* Makes room for a file, and a marked entry for it unless there is an entry. The error for
 * a file that is larger than the limit has the number EFBIG. */
FALLIBLE struct error *cache_limit_admit(struct cache_limit *limit, const struct build_id *id,
					 const char *name, u64 size);
/* Removes the entries that have gone unused for longest, until the rest fit. */
FALLIBLE struct error *cache_limit_enforce(struct cache_limit *limit);
