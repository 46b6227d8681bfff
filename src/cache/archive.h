/* A tar.bz2 file of cache entries, which `tar xf FILE -C ~/.debug` unpacks as well as we do. */
#pragma once

#include "binary/catalog.h"

/* Packs the files that give the names of each binary that is hit, and counts the binaries that have
 * none. */
FALLIBLE struct error *archive_write(const char *path, struct catalog *catalog, size_t *packed,
				     size_t *missing);
/* Adds an archive's entries to a cache. No name in it can lead outside the cache. */
FALLIBLE struct error *archive_unpack(const char *path, const char *cache, size_t *files);
