/* Adds files to the build-id cache. */
#pragma once

#include "base/error.h"
#include "binary/cache_paths.h"

/* What to store: the rest of a descriptor, or bytes. */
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
