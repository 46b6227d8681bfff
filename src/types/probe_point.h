/* Where a probe goes in a binary, and how the kernel can fetch a function's arguments there. */
#pragma once

#include "base/error.h"
#include "binary/binary.h"

struct probe_point {
	struct binary *binary;
	const struct symbol *symbol;
	u64 address, file_offset;
};

FALLIBLE struct error *probe_point_find(struct binary *binary, const char *function, u64 offset,
					struct probe_point *point);
/* Appends the kernel's words for "name" or "name->member.part", such as "+8(%di):s32". `type` may
 * be NULL. x86-64 only. */
FALLIBLE struct error *probe_point_fetch(const struct probe_point *point, const char *expression,
					 const char *type, struct output *out);
