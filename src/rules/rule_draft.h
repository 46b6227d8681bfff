/* An unwind rule in the making. Each source of rules fills one in. */
#pragma once

#include "rules/unwind_rules.h"

/* It has room for every register, and starts at zero. */
struct draft {
	struct unwind_rule rule;
	struct unwind_formula room[MAX_REGISTERS];
};
