/*
 * Unwind rules from .sframe, versions 1 to 3. It tells only of the stack pointer, the frame pointer
 * and the return address, so the caller's other registers are unknown.
 */
#pragma once

#include "rules/rule_draft.h"

/* False if the image has no such table, or that has no sound row for the address. What the rule
 * points to is put in the arena. */
bool sframe_draft(const struct image *image, const struct arch *arch, u64 address,
		  struct arena *arena, struct draft *draft);
