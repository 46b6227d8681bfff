/* Follows types through one function of x86-64 code. For access.c. */
#pragma once

#include "disasm/instruction.h"
#include "types/access.h"
#include "types/variables.h"

#define NO_STEP UINT32_MAX

struct step {
	struct instruction instruction;
	struct effect effect;
	u32 target; /* of a jump inside the function, or NO_STEP */
	u32 jumps_here, jumper; /* and the last step that does */
	struct access access; /* the result */
};

typedef VECTOR(struct step) step_vector;

void type_flow_run(struct binary *binary, struct data_types *types, Dwarf_Die *function,
		   step_vector *steps);
