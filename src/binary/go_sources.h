/* Source lines and inlined calls of Go code without DWARF, from go_table.h. For this layer. */
#pragma once

#include "binary/binary.h"

/* Fills in the site's source frames, if the address is in Go code of `binary->layout`. */
void go_sources_locate(struct binary *binary, struct site *site, u64 address, unsigned wanted);
void go_sources_free(struct go_sources *sources);
