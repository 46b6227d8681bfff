/* Adds files to the build-id cache. */
#pragma once

#include "base/error.h"
#include "binary/cache_paths.h"

/* What to store: bytes; else so many from the start of a file; or, without a size, its rest. */
struct cache_contents {
	int fd;
	const void *bytes;
	size_t size;
};

/* Stores or replaces one file of an entry. `name` is the binary's path, and cannot lead outside. */
FALLIBLE struct error *cache_store(const char *directory, const struct build_id *id,
				   const char *name, const char *file,
				   struct cache_contents contents);
/* Stores an ELF file unless the cache has it already, and checks that the copy has the build id. */
FALLIBLE struct error *cache_store_elf(const char *directory, const struct build_id *id,
				       const char *name, const char *file, int fd);
/* The same for a file that has no build id of its own to check. */
FALLIBLE struct error *cache_store_whole(const char *directory, const struct build_id *id,
					 const char *name, const char *file, int fd);

/* Whether an entry has a file; for ELF, one with the build id and at least that size. If so, the
 * entry counts as used just now. */
bool cache_has(const char *directory, const struct build_id *id, const char *file);
bool cache_has_elf(const char *directory, const struct build_id *id, const char *file, u64 size);

/* Makes an empty entry that the usual limit may remove, unless there is an entry. */
FALLIBLE struct error *cache_add_evictable(const char *directory, const struct build_id *id,
					   const char *name);
bool cache_is_evictable(const char *directory, const struct build_id *id);
/* Has the usual limit leave an entry alone. */
void cache_keep(const char *directory, const struct build_id *id);
