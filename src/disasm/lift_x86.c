#include "disasm/lift.h"
#include "disasm/zydis.h"

enum { RAX = 0, RCX = 2, RBP = 6, RSP = 7, R11 = 11 };

struct lifting {
	const struct x86 *x86;
	struct decoded it;
	struct lifted *lifted;
};

/* The general register that an operand is, or is a part of. */
static u8 register_of(const struct lifting *lifting, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ?
		       x86_register_number(lifting->x86, operand->reg.value) :
		       NO_REGISTER;
}

static bool is_plain_memory(const struct lifting *lifting, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       lifting->it.whole.address_width == 64 &&
	       operand->mem.type != ZYDIS_MEMOP_TYPE_VSIB &&
	       operand->mem.segment != ZYDIS_REGISTER_FS &&
	       operand->mem.segment != ZYDIS_REGISTER_GS;
}

static struct action *add_with_address(struct lifting *lifting, enum action_kind kind, u8 reg,
				       const ZydisDecodedOperand *memory)
{
	struct lifted *lifted = lifting->lifted;
	u64 origin = memory->mem.base == ZYDIS_REGISTER_RIP ? lifted->address + lifted->size : 0;
	struct action *action =
		lifted_add(lifted, kind, reg, x86_register_number(lifting->x86, memory->mem.base),
			   (s64)(origin + (u64)memory->mem.disp.value));

	action->index = x86_register_number(lifting->x86, memory->mem.index);
	action->scale = memory->mem.scale;
	action->size = (u8)MIN(memory->size / 8, UINT8_MAX);
	return action;
}

/* Gives a register the value of any operand. */
static void fetch(struct lifting *lifting, u8 reg, const ZydisDecodedOperand *from, bool is_signed)
{
	struct lifted *lifted = lifting->lifted;
	u8 source = register_of(lifting, from);

	if (is_plain_memory(lifting, from)) {
		add_with_address(lifting, ACTION_LOAD, reg, from)->is_signed = is_signed;
	} else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		lifted_add(lifted, ACTION_SET, reg, NO_REGISTER,
			   lifting->it.whole.operand_width == 32 ? (u32)from->imm.value.u :
								   from->imm.value.s);
	} else if (source != NO_REGISTER) {
		struct action *action = lifted_add(
			lifted, from->size == 64 ? ACTION_SET : ACTION_NARROW, reg, source, 0);

		action->size = (u8)(from->size / 8);
		action->is_signed = is_signed;
	} else {
		lifted->clobbered |= BIT(reg);
	}
}

static void push(struct lifted *lifted, u8 reg)
{
	lifted_add(lifted, ACTION_STORE, reg, RSP, -8);
	lifted_add(lifted, ACTION_SET, RSP, RSP, -8);
}

static void pop(struct lifted *lifted, u8 reg)
{
	lifted_add(lifted, ACTION_SET, RSP, RSP, 8);
	if (reg != NO_REGISTER)
		lifted_add(lifted, ACTION_LOAD, reg, RSP, -8);
}

static bool lift_stack(struct lifting *lifting)
{
	struct lifted *lifted = lifting->lifted;
	u8 first = register_of(lifting, &lifting->it.operands[0]);

	if (lifting->it.whole.operand_width != 64)
		return false;
	switch (lifting->it.whole.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		push(lifted, lifting->it.whole.operand_count_visible ? first : NO_REGISTER);
		return true;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		pop(lifted, lifting->it.whole.operand_count_visible ? first : NO_REGISTER);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		lifted_add(lifted, ACTION_SET, RSP, RBP, 0);
		pop(lifted, RBP);
		return true;
	default:
		return false;
	}
}

static bool lift_sum(struct lifting *lifting, u8 first, int16_t sign)
{
	const ZydisDecodedOperand *operand = &lifting->it.operands[1];
	u8 second = register_of(lifting, operand);

	if (lifting->it.whole.operand_width != 64)
		return false;
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		lifted_add(lifting->lifted, ACTION_SET, first, first, sign * operand->imm.value.s);
		return true;
	}
	if (second == NO_REGISTER && !is_plain_memory(lifting, operand))
		return false;
	if (second == NO_REGISTER)
		fetch(lifting, second = SCRATCH_REGISTER, operand, false);
	struct action *sum = lifted_add(lifting->lifted, ACTION_SET, first, first, 0);
	sum->index = second;
	sum->scale = sign;
	return true;
}

/* An instruction whose first operand is a general register, of which it writes all. */
static bool lift_assignment(struct lifting *lifting, u8 first)
{
	const ZydisDecodedInstruction *whole = &lifting->it.whole;
	const ZydisDecodedOperand *second = &lifting->it.operands[1];

	switch (whole->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
		fetch(lifting, first, second, false);
		return true;
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVSX:
		fetch(lifting, first, second, true);
		return true;
	case ZYDIS_MNEMONIC_CDQE:
		fetch(lifting, RAX, second, true);
		return true;
	case ZYDIS_MNEMONIC_LEA:
		return whole->operand_width == 64 && is_plain_memory(lifting, second) &&
		       add_with_address(lifting, ACTION_SET, first, second);
	case ZYDIS_MNEMONIC_ADD:
		return lift_sum(lifting, first, 1);
	case ZYDIS_MNEMONIC_SUB:
		return lift_sum(lifting, first, -1);
	case ZYDIS_MNEMONIC_AND:
		return second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		       lifted_add(lifting->lifted, ACTION_MASK, first, NO_REGISTER,
				  second->imm.value.s);
	default:
		return false;
	}
}

static bool lift_comparison(struct lifting *lifting, u8 first)
{
	const ZydisDecodedOperand *operand = &lifting->it.operands[1];
	u8 second = register_of(lifting, operand);

	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		lifted_add(lifting->lifted, ACTION_COMPARE, first, NO_REGISTER,
			   operand->imm.value.s);
	else if (second != NO_REGISTER && operand->size == 64)
		lifted_add(lifting->lifted, ACTION_COMPARE, first, second, 0);
	return true;
}

static void lift_other(struct lifting *lifting)
{
	const struct decoded *it = &lifting->it;
	bool moves_word = it->whole.mnemonic == ZYDIS_MNEMONIC_MOV && it->whole.operand_width == 64;

	for (u8 i = 0; i < it->whole.operand_count; i++) {
		const ZydisDecodedOperand *operand = &it->operands[i];

		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (register_of(lifting, operand) != NO_REGISTER)
			lifting->lifted->clobbered |= BIT(register_of(lifting, operand));
		/* `lock or $0, (%rsp)` is a fence, and changes nothing. */
		else if (!i && is_plain_memory(lifting, operand) &&
			 !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			add_with_address(lifting, ACTION_STORE,
					 moves_word ? register_of(lifting, operand + 1) :
						      NO_REGISTER,
					 operand);
	}
}

static enum condition condition_of(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_JZ   ? WHEN_EQUAL :
	       mnemonic == ZYDIS_MNEMONIC_JNZ  ? WHEN_UNEQUAL :
	       mnemonic == ZYDIS_MNEMONIC_JNBE ? WHEN_ABOVE :
	       mnemonic == ZYDIS_MNEMONIC_JBE  ? WHEN_NOT_ABOVE :
						 WHEN_OTHER;
}

static void lift_transfer(struct lifting *lifting, enum flow flow)
{
	const ZydisDecodedOperand *operand = &lifting->it.operands[0];
	struct lifted *lifted = lifting->lifted;
	u64 next = lifted->address + lifted->size;

	lifted->flow = (u8)flow;
	lifted->condition = (u8)condition_of(lifting->it.whole.mnemonic);
	lifted->stops = lifting->it.whole.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		lifted->through = SCRATCH_REGISTER;
		fetch(lifting, SCRATCH_REGISTER, operand, false);
		return;
	}
	lifted->target = next + operand->imm.value.u;
	if (flow == FLOW_BRANCH)
		lift_other(lifting);
	/* Such a call is a way to learn the program counter. */
	if (flow == FLOW_CALL && lifted->target == next) {
		lifted->flow = FLOW_ON;
		push(lifted, NO_REGISTER);
	}
}

static bool lift_control(struct lifting *lifting)
{
	const ZydisDecodedInstruction *whole = &lifting->it.whole;
	struct lifted *lifted = lifting->lifted;

	switch (whole->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		lift_transfer(lifting, FLOW_CALL);
		return true;
	case ZYDIS_MNEMONIC_JMP:
		lift_transfer(lifting, FLOW_JUMP);
		return true;
	case ZYDIS_MNEMONIC_RET:
		lifted->flow = FLOW_RETURN;
		lifted->stops = whole->opcode != 0xc3;
		return true;
	case ZYDIS_MNEMONIC_SYSCALL:
		lifted->calls_system = true;
		lifted->clobbered = BIT(RAX) | BIT(RCX) | BIT(R11);
		return true;
	case ZYDIS_MNEMONIC_NOP:
		return lifted->pads = true;
	case ZYDIS_MNEMONIC_INT3:
		return lifted->pads = lifted->stops = true;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_IRETQ:
		return lifted->stops = true;
	default:
		if (whole->meta.category != ZYDIS_CATEGORY_COND_BR || !whole->operand_count_visible)
			return false;
		lift_transfer(lifting, FLOW_BRANCH);
		return true;
	}
}

void lift_x86(const void *decoder, struct cursor code, struct lifted *lifted)
{
	struct lifting lifting = { .x86 = decoder, .lifted = lifted };
	const struct decoded *it = &lifting.it;

	if (!code.left ||
	    !ZYAN_SUCCESS(lifting.x86->decode(&lifting.x86->decoder, code.at, code.left,
					      &lifting.it.whole, lifting.it.operands))) {
		lifted->size = 1;
		lifted->stops = true;
		return;
	}
	const ZydisAccessedFlags *flags = it->whole.cpu_flags;
	u8 first = register_of(&lifting, &it->operands[0]);

	lifted->size = it->whole.length;
	lifted->keeps_flags =
		!flags || !(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
	if (lift_control(&lifting) || lift_stack(&lifting) ||
	    (it->whole.mnemonic == ZYDIS_MNEMONIC_CMP && lift_comparison(&lifting, first)) ||
	    (first != NO_REGISTER && it->operands[0].size >= 32 &&
	     lift_assignment(&lifting, first)))
		return;
	lift_other(&lifting);
}
