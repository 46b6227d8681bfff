/* Where a probe goes in a binary: at a function, also where that is inlined, or at a source line.
 */
#pragma once

#include "base/error.h"
#include "binary/binary.h"
#include "types/data_types.h"

/* FUNCTION[@FILE][+OFFSET|:LINE] or FILE:LINE. A line in a function counts from the function's
 * first. */
struct probe_place {
	const char *function, *file; /* one may be NULL */
	u64 offset;
	u32 line;
	bool on_return;
};

struct probe_point {
	const struct symbol *symbol; /* of the real function; or NULL */
	u64 address, file_offset;
	bool has_scope;
	Dwarf_Die function, scope; /* the real function; and it, or what is inlined there */
};

typedef VECTOR(struct probe_point) probe_point_vector;

/* Set the binary, which must have been opened with `variables`. */
struct probe_finder {
	struct binary *binary;
	struct sources *sources;
	struct data_types *types;
};

void probe_finder_free(struct probe_finder *finder);
/* Adds at least one point. */
FALLIBLE struct error *probe_points_find(struct probe_finder *finder,
					 const struct probe_place *place,
					 probe_point_vector *points);

struct probe_listing {
	const char *file, *directory;
	u32 first, last; /* the lines of the function, or all */
	u32_vector with_code; /* in rising order */
};

/* For a place without a line. The caller frees `with_code`. */
FALLIBLE struct error *probe_listing_find(struct probe_finder *finder,
					  const struct probe_place *place,
					  struct probe_listing *listing);
