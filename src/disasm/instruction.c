#include "disasm/instruction.h"

#include "base/memory.h"

#include <elf.h>

struct disassembler {
	const struct instruction_set *set;
	void *state;
};

struct error *disassembler_new(u16 elf_machine, enum syntax syntax,
			       struct disassembler **disassembler)
{
	struct disassembler made = { elf_machine == EM_AARCH64 ? &arm64_instructions :
								 &x86_instructions };

	if (elf_machine != EM_X86_64 && elf_machine != EM_386 && elf_machine != EM_AARCH64)
		return error_new("only x86 and arm64 code can be disassembled. Use `sear report -s "
				 "srcline` for this machine's");
	TRY(made.set->open(elf_machine, syntax, &made.state));
	*disassembler = copy_bytes(&made, sizeof(made));
	return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (disassembler)
		disassembler->set->close(disassembler->state);
	free(disassembler);
}

void disassembler_next(struct disassembler *disassembler, struct cursor *code, u64 address,
		       struct instruction *instruction, struct instruction_text *text)
{
	*instruction = (struct instruction){ .address = address, .bytes = code->at };
	if (text)
		*text = (struct instruction_text){ .mnemonic = "(bad)" };
	if (!disassembler->set->decode(disassembler->state, code->left, instruction, text)) {
		instruction->size = (u8)MIN(disassembler->set->unit, code->left);
		instruction->invalid = true;
	}
	cursor_bytes(code, instruction->size);
}

void disassembler_effect(struct disassembler *disassembler, const struct instruction *instruction,
			 struct effect *effect)
{
	*effect = (struct effect){ .target = NO_REGISTER,
				   .source = NO_REGISTER,
				   .base = NO_REGISTER,
				   .index = NO_REGISTER };
	disassembler->set->effect(disassembler->state, instruction, effect);
}
