/* The metrics that need no tables: on generic events, and the first top-down level of common CPUs.
 */
#pragma once

#include "kernel/event_syntax.h"

/* Adds those whose events this machine names, unless the vendor's tables have their own. */
void metrics_add_built_in(struct event_sources *sources);
