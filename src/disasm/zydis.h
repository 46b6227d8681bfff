/* What instruction_x86.c and effect_x86.c share. */
#pragma once

#include "disasm/instruction.h"

#include <Zydis/Zydis.h>

struct x86 {
	void *library;
	__typeof__(&ZydisDecoderDecodeFull) decode;
	__typeof__(&ZydisRegisterGetLargestEnclosing) enclosing;
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	bool intel, suffixed;
};

struct decoded {
	ZydisDecodedInstruction whole;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The DWARF number of the general register that has this part, or NO_REGISTER. */
u8 x86_register_number(const struct x86 *x86, ZydisRegister part);
void x86_effect(void *state, const struct instruction *instruction, struct effect *effect);
