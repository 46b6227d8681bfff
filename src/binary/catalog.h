/* All the binaries of one recording: one for each path and build id, or else path and file. */
#pragma once

#include "base/intern.h"
#include "binary/binary.h"

struct catalog {
	struct binary_settings settings;
	VECTOR(struct binary *) binaries;
	u64 last_serial;
	struct intern_pool pool;
	struct hash_index names; /* interned too, but a sweep frees those that nothing has */
	struct pair_map by_identity, listed_ids;
	struct language_functions functions;
};

/* The strings in the settings must outlive the catalog. */
struct catalog *catalog_new(const struct binary_settings *settings);
void catalog_free(struct catalog *catalog);

/* Gives the build id of a path, for mappings that do not carry their own. */
void catalog_list(struct catalog *catalog, const char *path, const struct build_id *id);

/* `instance` tells apart binaries of one path: a module that is loaded again is a new one. */
struct binary *catalog_get(struct catalog *catalog, enum binary_kind kind, const char *path,
			   const struct build_id *id, u64 instance);

/* The same for what a record maps. */
struct binary *catalog_get_mapped(struct catalog *catalog, enum binary_kind kind,
				  const struct mmap_fields *mmap);
/* The source file of a made-up address, or NULL if its function is not known. */
struct binary *catalog_get_source(struct catalog *catalog, u64 address);
/* NULL if it has been freed. */
struct binary *catalog_find(const struct catalog *catalog, u64 serial);
/* A thread's name, printable and interned. */
const char *catalog_name(struct catalog *catalog, const char *text);

/* What is to outlast a sweep: a map from the address of a binary or a name, and 0, to one of these.
 * A binary that is KEPT_CLOSED is as if it had never been read. */
enum { KEPT_WHOLE = 1, KEPT_CLOSED };

/* Frees all other binaries and names. Binaries with pins are added to `kept`. True if any binary
 * was closed or freed. */
bool catalog_sweep(struct catalog *catalog, struct pair_map *kept);
/* Calls binary_resolve() on all of them, on several threads. */
void catalog_resolve(struct catalog *catalog, unsigned wanted);
