/*
 * With split DWARF a binary keeps only a skeleton of each unit: its lines and its addresses. The
 * functions and types are in a .dwo file, and cannot be read without the skeleton.
 *
 * libdw joins the two only by opening the path that a skeleton names, in our own root and whatever
 * is there. So it is never asked about a real skeleton's other half. It gets a stand-in, which
 * names the file that we have found.
 */
#pragma once

#include "binary/image.h"

struct skeleton {
	Dwarf_Die root;
	u64 id;
	const char *name, *directory; /* of its .dwo file, and of the compilation */
};

struct split_unit;

/* False if the unit with that root is not a skeleton. */
bool skeleton_from(Dwarf_Die root, struct skeleton *skeleton);
/* It reads only the abbreviations, which is much less than opening the DWARF does. */
bool image_has_skeletons(const struct image *image);
/* Whether an image is the .dwo file of that skeleton's id. */
bool image_has_split_unit(const struct image *image, u64 id);

/* `image` has the skeleton, and must outlive the unit. `path` is the .dwo file's, from the root,
 * and is not needed after the call. NULL if it does not hold the unit. */
struct split_unit *split_unit_open(const struct image *image, const struct skeleton *skeleton,
				   const char *path);
Dwarf_Die split_unit_root(const struct split_unit *unit);
void split_unit_close(struct split_unit *unit);
