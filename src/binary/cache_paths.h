/*
 * The build-id cache, in perf's layout: copies of binaries, so that a recording outlives them.
 *
 *     DIR/<path of the binary>/<build id>/elf          or debug, dwp, <id>.dwo, vdso, kallsyms, jit
 *     DIR/.build-id/<first byte>/<other bytes>         a link to that directory
 */
#pragma once

#include "base/build_id.h"

#define CACHE_ELF "elf"
#define CACHE_DEBUG "debug"
#define CACHE_PACKAGE "dwp"
#define CACHE_UNIT "%016llx.dwo" /* with the id of a split unit */
#define CACHE_VDSO "vdso"
#define CACHE_KALLSYMS "kallsyms"
#define CACHE_JIT "jit"
#define CACHE_EVICTABLE "evictable" /* an empty file: see cache/limit.h */

/* Where a file of an entry would be. On the heap. */
char *cache_path(const char *directory, const struct build_id *id, const char *file);

/* The link that leads to an entry. On the heap. */
char *cache_link_path(const char *directory, const struct build_id *id);

/* The directory of an entry, and its link, relative to the cache. On the heap. */
char *cache_entry_name(const struct build_id *id, const char *name);
char *cache_link_name(const struct build_id *id);
