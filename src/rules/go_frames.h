/*
 * Unwind rules for Go, from the frame sizes in its table. A goroutine's stack ends in
 * runtime.goexit. The system stack ends where the thread began, or in the function that switched to
 * it from a goroutine.
 */
#pragma once

#include "binary/go_table.h"
#include "rules/rule_draft.h"

/* False if the address is not in Go code. What the rule points to is put in the arena. */
bool go_frames_draft(const struct image *image, const struct go_table *table,
		     const struct arch *arch, u64 address, bool is_return_address,
		     struct arena *arena, struct draft *draft);
