/* Source lines and inlined functions, from a binary's DWARF. For this layer. */
#pragma once

#include "binary/binary.h"

struct sources *sources_open(struct binary *binary);
void sources_free(struct sources *sources);

/* Fills in the site's source frames. A unit is indexed when an address first falls into it. */
void sources_locate(struct sources *sources, struct site *site, u64 address, unsigned wanted);

/* The function, not an inlined one, that has an address. */
bool sources_function(struct sources *sources, u64 address, Dwarf_Die *function);
/* The root of the unit after `unit`, which starts as NULL; of a split one, the half that has its
 * functions and types. False after the last. */
bool sources_next_unit(struct sources *sources, Dwarf_CU **unit, Dwarf_Die *root);
