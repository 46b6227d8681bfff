/*
 * Finds the split DWARF of a binary: its .dwp package, and else a .dwo file for each unit. A file
 * is used only for a skeleton whose id it has.
 */
#pragma once

#include "binary/binary.h"
#include "binary/skeleton.h"

struct split_files;

/* `image` and `dwarf` have the skeletons, and must outlive the result. Nothing is opened yet. */
struct split_files *split_files_new(struct binary *binary, const struct image *image, Dwarf *dwarf);
void split_files_free(struct split_files *files);

/* Sets the root to that of a skeleton's other half, which lasts as long as the files, if it is
 * found. The user hears of the first that is missing or damaged. */
void split_files_open_unit(struct split_files *files, const struct skeleton *skeleton,
			   Dwarf_Die *root);

/* `name` is the one that the file has in the binary's entry of the cache. */
typedef struct error *split_file_visitor(void *context, const char *name,
					 const struct image *image);
/* Visits each file that holds any of the units, up to the first error. A recorder is spared the
 * .dwo files that the cache has. */
FALLIBLE struct error *split_files_visit(struct split_files *files, split_file_visitor *visit,
					 void *context);
