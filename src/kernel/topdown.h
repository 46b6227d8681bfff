/*
 * From Ice Lake on, Intel's top-down shares come from one register beside the count of slots. The
 * kernel opens them only in a group that the slots lead.
 */
#pragma once

#include "kernel/event_syntax.h"

/*
 * Gives each share from `first` on such a group: its own, or else one with the other shares that
 * are in none. The slots move to its front, or are added.
 */
FALLIBLE struct error *topdown_arrange(struct event_sources *sources, selector_vector *selectors,
				       size_t first);

/* How many members at the front of a group are the slots and their shares; at least 1. */
u32 topdown_members(const struct selector *leader);
