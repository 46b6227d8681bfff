/* The samples of a page, summed by thread, slice of time, stack and line. */
#pragma once

#include "export/digest.h"
#include "render/json.h"

struct page_time {
	u64 duration;
	u32 slices;
};

/* Adds their members to an object. `lines` has the line of each place of the digest, which is
 * below `line_count`. */
struct page_time page_entries_print(struct json *json, const struct digest *digest,
				    const u32 *lines, u32 line_count);
