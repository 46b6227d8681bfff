/*
 * Unwind rules for code without tables, derived from its instructions, on x86-64 and arm64.
 *
 * The code is followed from the address to a return, and what it does on the way tells where the
 * return address and the caller's registers are now. That needs no symbols. Code that never
 * returns is followed from its function's entry to the address. docs/no-tables.md has the method
 * and how well it does.
 *
 * As everywhere among rules, a return address is given less one.
 */
#pragma once

#include "rules/code_walk.h"
#include "rules/rule_draft.h"

/* All leave the draft alone if they fail. */
bool derive_rule(struct walker *walker, u64 address, bool is_return_address, struct draft *draft);
/* By the second way alone, so that it can be checked where the first would do. */
bool derive_rule_from_entry(struct walker *walker, u64 address, bool is_return_address,
			    struct draft *draft);
/* Has a rule find its frame from the stack pointer, and not from another register. */
bool derive_from_stack_pointer(struct walker *walker, u64 address, bool is_return_address,
			       struct unwind_rule *rule);
