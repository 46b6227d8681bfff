/* What an x86-64 instruction does to the registers that may hold addresses. */
#include "disasm/zydis.h"

u8 x86_register_number(const struct x86 *x86, ZydisRegister part)
{
	static const u8 dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	ZydisRegister whole = x86->enclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ?
		       dwarf_numbers[whole - ZYDIS_REGISTER_RAX] :
		       NO_REGISTER;
}

static void find_memory(const struct x86 *x86, const struct decoded *it, struct effect *effect)
{
	for (const ZydisDecodedOperand *operand = it->operands;
	     operand < it->operands + it->whole.operand_count; operand++) {
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || effect->accesses)
			continue;
		if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
		    it->whole.meta.category != ZYDIS_CATEGORY_STRINGOP) {
			effect->uses_stack = true;
			continue;
		}
		effect->accesses = operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN;
		effect->stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		effect->thread_local = operand->mem.segment == ZYDIS_REGISTER_FS ||
				       operand->mem.segment == ZYDIS_REGISTER_GS;
		effect->base = x86_register_number(x86, operand->mem.base);
		effect->index = x86_register_number(x86, operand->mem.index);
		effect->scale = operand->mem.scale;
		effect->displacement = operand->mem.disp.value;
	}
}

static enum operation operation_of(const struct decoded *it, s64 *constant)
{
	const ZydisDecodedOperand *second = &it->operands[1];
	bool immediate =
		it->whole.operand_count_visible > 1 && second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	*constant = immediate ? second->imm.value.s : 0;
	if (it->whole.mnemonic == ZYDIS_MNEMONIC_MOV && immediate)
		return OPERATION_SET;
	if (it->whole.operand_width != 64)
		return OPERATION_OTHER;
	switch (it->whole.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return OPERATION_MOVE;
	case ZYDIS_MNEMONIC_LEA:
		return OPERATION_ADDRESS;
	case ZYDIS_MNEMONIC_ADD:
		return immediate ? OPERATION_ADD_CONSTANT : OPERATION_ADD;
	case ZYDIS_MNEMONIC_SUB:
		*constant = -*constant;
		return OPERATION_ADD_CONSTANT;
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		*constant = it->whole.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
		return OPERATION_ADD_CONSTANT;
	default:
		return it->whole.meta.category == ZYDIS_CATEGORY_CMOV ? OPERATION_CHOOSE :
									OPERATION_OTHER;
	}
}

void x86_effect(void *state, const struct instruction *instruction, struct effect *effect)
{
	const struct x86 *x86 = state;
	struct decoded it;

	if (!ZYAN_SUCCESS(x86->decode(&x86->decoder, instruction->bytes, instruction->size,
				      &it.whole, it.operands)))
		return;
	effect->pads = it.whole.mnemonic == ZYDIS_MNEMONIC_NOP;
	if (effect->pads)
		return;
	find_memory(x86, &it, effect);
	effect->operation = (u8)operation_of(&it, &effect->constant);
	effect->pushed = it.whole.mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 :
			 it.whole.mnemonic == ZYDIS_MNEMONIC_POP  ? -8 :
								    0;
	for (u8 i = 0; i < it.whole.operand_count; i++) {
		u8 number = it.operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER ?
				    x86_register_number(x86, it.operands[i].reg.value) :
				    NO_REGISTER;
		bool visible = i < it.whole.operand_count_visible,
		     written = it.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (number != NO_REGISTER && written)
			effect->written |= (u16)BIT(number);
		if (visible && i == 0 && written)
			effect->target = number;
		if (visible && i == 1)
			effect->source = number;
	}
}
