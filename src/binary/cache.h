/*
 * The build-id cache, in perf's layout: copies of binaries, so that a recording outlives them.
 *
 *     DIR/<path of the binary>/<build id>/elf          or debug, vdso, kallsyms, jit
 *     DIR/.build-id/<first byte>/<other bytes>         a link to that directory
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

#define CACHE_ELF "elf"
#define CACHE_DEBUG "debug"
#define CACHE_VDSO "vdso"
#define CACHE_KALLSYMS "kallsyms"
#define CACHE_JIT "jit"

/* `option` if it is set, else PERF_BUILDID_DIR, else ~/.debug. On the heap. */
char *cache_directory(const char *option);

/* Where a file of an entry would be. On the heap. */
char *cache_path(const char *directory, const struct build_id *id, const char *file);

/* The directory of an entry, and its link, relative to the cache. On the heap. */
char *cache_entry_name(const struct build_id *id, const char *name);
char *cache_link_name(const struct build_id *id);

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
