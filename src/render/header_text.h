/* The "# hostname : ..." block of --header. */
#pragma once

#include "perfdata/header.h"

/* `in_full` adds the topology and the caches. */
void header_print(struct output *out, const struct header *header, bool in_full);
