/*
 * A .dwp package: the .dwo files of one binary, joined section by section, with an index of which
 * parts belong to which unit. Both the GNU form for DWARF 4 and that of DWARF 5 are read.
 *
 * libdw reads no packages before 0.191, and then only one that lies beside the binary. So a unit is
 * cut out again, as the .dwo file that it came from.
 */
#pragma once

#include "base/output.h"
#include "binary/image.h"

struct dwarf_package {
	const struct image *image;
	u32 version, column_count, row_count, slot_count;
	struct cursor ids, rows, columns, offsets, sizes;
};

/* Both give NULL, or words for what is damaged. The image must outlive the package. */
const char *dwarf_package_open(const struct image *image, struct dwarf_package *package);
/* Adds the unit's .dwo file to an empty output. */
const char *dwarf_package_extract(const struct dwarf_package *package, u64 id, struct output *out);

bool dwarf_package_has(const struct dwarf_package *package, u64 id);
