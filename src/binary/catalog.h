/* All the binaries of one recording: one for each path and build id. */
#pragma once

#include "base/intern.h"
#include "binary/binary.h"

struct catalog {
	struct binary_settings settings;
	VECTOR(struct binary *) binaries;
	struct intern_pool pool;
	struct pair_map by_identity, listed_ids;
};

/* The strings in the settings must outlive the catalog. */
struct catalog *catalog_new(const struct binary_settings *settings);
void catalog_free(struct catalog *catalog);

/* Gives the build id of a path, for mappings that do not carry their own. */
void catalog_list(struct catalog *catalog, const char *path, const struct build_id *id);

/* `instance` tells apart binaries of one path: a module that is loaded again is a new one. */
struct binary *catalog_get(struct catalog *catalog, enum binary_kind kind, const char *path,
			   const struct build_id *id, u64 instance);

/* Frees the binaries that have no pins and are not in `kept`, by their address and 0. Each is shown
 * to `gone` first. */
void catalog_sweep(struct catalog *catalog, const struct pair_map *kept,
		   void (*gone)(void *context, const struct binary *binary), void *context);
/* Calls binary_resolve() on all of them, on several threads. */
void catalog_resolve(struct catalog *catalog, unsigned wanted);
