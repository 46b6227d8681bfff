/* The files beyond a binary itself that its names, lines and inlined functions come from. */
#pragma once

#include "binary/binary.h"

struct debug_file {
	const struct image *image;
	/* Its entry in the cache, and its name there. */
	const char *entry_path, *name;
	const struct build_id *entry_id;
	bool may_not_last; /* it is neither in the cache, nor among this machine's own debug files
			    */
	bool is_split; /* so it has no build id of its own */
};

typedef struct error *debug_file_visitor(void *context, const struct debug_file *file);

/* Visits the separate debug file, the file that dwz has made, and split DWARF, up to the first
 * error. Only split DWARF makes it read a binary's units. */
FALLIBLE struct error *debug_files_visit(struct binary *binary, debug_file_visitor *visit,
					 void *context);
