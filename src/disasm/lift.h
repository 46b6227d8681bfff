/*
 * An instruction of x86-64 or arm64, reduced to what matters for following a stack frame: sums,
 * loads and stores of general registers, and where control goes next. Whatever else it computes
 * only shows as registers that it clobbers. Registers have their DWARF numbers.
 */
#pragma once

#include "disasm/instruction.h"

/* No machine has it. It carries a value from one action of an instruction to the next. */
#define SCRATCH_REGISTER 32

/* An action's operand is base + index * scale + constant. */
enum action_kind {
	ACTION_SET, /* the register becomes the operand */
	ACTION_NARROW, /* it becomes the lowest `size` bytes of the operand */
	ACTION_MASK, /* it becomes something from 0 to the constant */
	ACTION_INSERT, /* its 16 bits from bit `size` on become the constant */
	ACTION_LOAD,
	ACTION_STORE, /* without a register, of something unknown */
	ACTION_COMPARE, /* without a register, of something in memory */
};

struct action {
	u8 kind, reg, base, index;
	u8 size;
	bool is_signed;
	int16_t scale;
	s64 constant;
};

/* When a branch is taken. The comparisons are unsigned. */
enum condition { WHEN_OTHER, WHEN_EQUAL, WHEN_UNEQUAL, WHEN_ABOVE, WHEN_NOT_ABOVE };

struct lifted {
	u64 address;
	u64 target; /* of a direct jump, branch or call */
	u64 clobbered; /* a bit for each register, after the actions */
	struct action actions[3];
	u8 action_count, size, flow, condition;
	u8 through; /* the register that holds an indirect target, or NO_REGISTER */
	bool stops; /* it traps, or is no instruction */
	bool pads, calls_system, keeps_flags;
};

static inline struct action *lifted_add(struct lifted *lifted, enum action_kind kind, u8 reg,
					u8 base, s64 constant)
{
	struct action *action = &lifted->actions[lifted->action_count++];

	*action = (struct action){ (u8)kind,	reg,	     base,
				   NO_REGISTER, sizeof(u64), .constant = constant };
	return action;
}

/* Both fill in an instruction that has its address, and no register in `through`. `decoder` comes
 * from x86_instructions.open(). */
void lift_x86(const void *decoder, struct cursor code, struct lifted *lifted);
void lift_arm64(struct cursor code, struct lifted *lifted);
