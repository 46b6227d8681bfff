/* Evaluates the DWARF expressions of unwind rules. */
#pragma once

#include "unwind/unwinder.h"

enum evaluation {
	EVALUATED,
	EVALUATION_OUT_OF_STACK,
	EVALUATION_UNKNOWN_REGISTER,
	EVALUATION_FAILED,
};

enum evaluation expression_evaluate(const struct unwind_formula *formula,
				    const struct frame_state *state, u64 cfa,
				    const struct stack_memory *memory, u64 *result);
