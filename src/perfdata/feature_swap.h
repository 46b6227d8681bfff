/* Brings the feature sections of a recording of the other byte order into ours. */
#pragma once

#include "perfdata/header.h"

/* `to` gets those whose layout is known. The formats of tracepoints say their own byte order. */
void features_copy_swapped(struct header *to, const struct header *from);
