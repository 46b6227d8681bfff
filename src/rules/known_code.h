/*
 * The few pieces of assembly with which C libraries and Boost.Context start a stack or switch to
 * another. Their unwind tables are missing or wrong, and stripped files have no names for them, so
 * they are recognised by their instructions.
 */
#pragma once

#include "rules/rule_draft.h"

/* False if the address lies in none of them. */
bool known_code_draft(const struct image *image, const struct arch *arch, u64 address,
		      bool is_return_address, struct draft *draft);
