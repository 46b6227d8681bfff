/* Source lines and inlined functions, from a binary's DWARF. For this layer. */
#pragma once

#include "binary/binary.h"

struct sources *sources_open(struct binary *binary);
void sources_free(struct sources *sources);

/* Fills in the site's source frames. A unit is indexed when an address first falls into it. */
void sources_locate(struct sources *sources, struct site *site, u64 address, unsigned wanted);

/* The file that the binary's DWARF shares with others, as dwz makes them, or NULL. */
const struct image *sources_shared_image(const struct sources *sources);
/* The function, not an inlined one, that has an address. */
bool sources_function(struct sources *sources, u64 address, Dwarf_Die *function);
Dwarf *sources_dwarf(const struct sources *sources);
