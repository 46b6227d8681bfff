/* Checks the PMU, and our reading of it, on a loop whose length is known. */
#pragma once

#include "kernel/event_syntax.h"

/* Fails if instructions cannot be counted, or the count is wrong. *counts says which. */
FALLIBLE struct error *known_loop_check(struct event_sources *sources, bool *counts);
