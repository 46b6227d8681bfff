/* Where DWARF says that the variables of a function, and of those inlined in it, are. x86-64 only.
 */
#pragma once

#include "types/data_types.h"

/* Not a register: the stack pointer as it was before the call. */
#define BASE_FRAME 0xfe
#define BASE_NONE 0xff

enum whereabouts {
	IN_REGISTER, /* the value is the base register plus the offset */
	IN_MEMORY, /* it lies at that address; without a base, at the offset itself */
};

/* A variable, or a piece of one, over a range of code. */
struct placement {
	u64 start, end;
	struct data_type *type;
	u64 piece, size; /* the part of the variable */
	s64 offset;
	u8 base;
	enum whereabouts whereabouts;
};

typedef VECTOR(struct placement) placement_vector;

/* Sorted by their start. */
void variables_place(struct data_types *types, Dwarf_Die *function, placement_vector *placements);
