/*
 * Which member of which type an instruction reads or writes. DWARF says what some registers and
 * stack slots hold; from those, types are followed through the function's instructions.
 */
#pragma once

#include "binary/binary.h"
#include "types/data_types.h"

enum access_outcome {
	ACCESS_TYPED,
	/* The rest say why there is no type. */
	ACCESS_SPILL,
	ACCESS_UNKNOWN_REGISTER,
	ACCESS_UNTYPED_POINTER,
	ACCESS_BAD_OFFSET,
	ACCESS_UNNAMED_DATA,
	ACCESS_THREAD_LOCAL,
	/* And with these, no instruction that names a place in memory is known to be behind the
	   sample. */
	ACCESS_STACK_OPERATION,
	ACCESS_NO_MEMORY,
	ACCESS_NO_DWARF,
	ACCESS_NO_CODE,
	ACCESS_OTHER_MACHINE,
	ACCESS_OUTCOMES
};

struct access {
	enum access_outcome outcome;
	struct data_type *type; /* or NULL */
	u64 offset;
};

/* With `late`, the sample came after the instruction that took the time. `site` may be NULL. */
struct access access_at(const struct site *site, bool late);
