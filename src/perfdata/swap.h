/* Brings records of the other byte order into ours, in place. */
#pragma once

#include "perfdata/header.h"

/* Takes a whole record whose header is still swapped. Attr and feature contents stay as they are.
 */
void record_swap(const struct header *header, struct record *record);
