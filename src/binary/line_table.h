/*
 * The line table of one unit of DWARF, versions 2 to 5. libdw's takes ten times the time and the
 * memory, which in a large C++ program is seconds and hundreds of megabytes.
 */
#pragma once

#include "binary/image.h"

struct line_sections {
	struct cursor lines, line_strings, strings, shared_strings;
};

struct line_row {
	u64 address;
	u32 file, line;
};

/* After image_begin_dwarf() on each. `shared` may be NULL. */
struct line_sections line_sections_of(const struct image *image, const struct image *shared);

/* Of a damaged table, it has the sequences that are whole. `directory` is the unit's, or NULL. It
 * and the sections must outlive the table. */
struct line_table *line_table_read(const struct line_sections *sections, u64 offset,
				   const char *directory);
void line_table_free(struct line_table *table);

/* Both may give NULL. */
const struct line_row *line_table_row(const struct line_table *table, u64 address);
const char *line_table_file(struct line_table *table, u64 number);
