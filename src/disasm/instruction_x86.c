/* Zydis decodes and formats the operands; the mnemonics are respelled as GNU tools have them. */
#include "base/library.h"
#include "base/memory.h"
#include "base/text.h"
#include "disasm/zydis.h"

#include <elf.h>
#include <stdio.h>

#define ZYDIS(x86, function, ...) LIBRARY_CALL((x86)->library, Zydis##function, __VA_ARGS__)

static struct error *open_x86(u16 elf_machine, enum syntax syntax, void **state)
{
	static const ZydisFormatterProperty unwanted[] = {
		ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE,
		ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING,
	};
	bool intel = syntax == SYNTAX_INTEL;
	struct x86 x86 = { .intel = intel, .suffixed = syntax == SYNTAX_SUFFIXED };
	bool wide = elf_machine == EM_X86_64;

	TRY(library_load(LIBRARY_ZYDIS, &x86.library));
	x86.decode = LIBRARY_FUNCTION(x86.library, ZydisDecoderDecodeFull);
	x86.enclosing = LIBRARY_FUNCTION(x86.library, ZydisRegisterGetLargestEnclosing);
	ZYDIS(&x86, DecoderInit, &x86.decoder,
	      wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
	      wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZYDIS(&x86, FormatterInit, &x86.formatter,
	      intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
		ZYDIS(&x86, FormatterSetProperty, &x86.formatter, unwanted[i], 0);
	ZYDIS(&x86, FormatterSetProperty, &x86.formatter,
	      ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, 1);
	ZYDIS(&x86, FormatterSetProperty, &x86.formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
	      ZYDIS_SIGNEDNESS_UNSIGNED);
	ZYDIS(&x86, FormatterSetProperty, &x86.formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, intel);
	ZYDIS(&x86, FormatterSetProperty, &x86.formatter, ZYDIS_FORMATTER_PROP_UPPERCASE_TYPECASTS,
	      intel);
	*state = copy_bytes(&x86, sizeof(x86));
	return NULL;
}

static const ZydisDecodedOperand *find_operand(const struct decoded *it, ZydisOperandType type)
{
	for (u8 i = 0; i < it->whole.operand_count_visible; i++)
		if (it->operands[i].type == type)
			return &it->operands[i];
	return NULL;
}

static enum flow flow_of(const ZydisDecodedInstruction *whole)
{
	switch (whole->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return whole->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_ON;
	case ZYDIS_CATEGORY_COND_BR:
		return whole->mnemonic == ZYDIS_MNEMONIC_XEND ||
				       whole->mnemonic == ZYDIS_MNEMONIC_XBEGIN ?
			       FLOW_ON :
			       FLOW_BRANCH;
	default:
		return FLOW_ON;
	}
}

static enum transfer transfer_of(const ZydisDecodedInstruction *whole)
{
	switch (whole->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return TRANSFER_SYSCALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return TRANSFER_SYSRET;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return TRANSFER_INT;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return TRANSFER_IRET;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return TRANSFER_FAR;
	default:
		return whole->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? TRANSFER_FAR :
									  TRANSFER_NONE;
	}
}

static enum fusion fusion_of(const struct decoded *it)
{
	const ZydisDecodedOperand *memory = find_operand(it, ZYDIS_OPERAND_TYPE_MEMORY);

	if (memory && (memory->mem.base == ZYDIS_REGISTER_RIP ||
		       memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ||
		       find_operand(it, ZYDIS_OPERAND_TYPE_IMMEDIATE)))
		return FUSES_NOTHING;
	switch (it->whole.mnemonic) {
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
	case ZYDIS_MNEMONIC_JZ:
	case ZYDIS_MNEMONIC_JNZ:
	case ZYDIS_MNEMONIC_JL:
	case ZYDIS_MNEMONIC_JNL:
	case ZYDIS_MNEMONIC_JLE:
	case ZYDIS_MNEMONIC_JNLE:
		return FUSES_SIGNED;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_JB:
	case ZYDIS_MNEMONIC_JNB:
	case ZYDIS_MNEMONIC_JBE:
	case ZYDIS_MNEMONIC_JNBE:
		return FUSES_CARRY;
	case ZYDIS_MNEMONIC_TEST:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_JS:
	case ZYDIS_MNEMONIC_JNS:
	case ZYDIS_MNEMONIC_JP:
	case ZYDIS_MNEMONIC_JNP:
	case ZYDIS_MNEMONIC_JO:
	case ZYDIS_MNEMONIC_JNO:
		return FUSES_ANY;
	default:
		return FUSES_NOTHING;
	}
}

static const char *size_suffix(u16 bits)
{
	return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

/* AT&T syntax adds a letter where no register gives the size of the memory operand. */
static const char *att_suffix(const struct decoded *it, const char *name)
{
	const ZydisDecodedOperand *memory = find_operand(it, ZYDIS_OPERAND_TYPE_MEMORY);
	ZydisInstructionCategory kind = it->whole.meta.category;

	if (!memory)
		return "";
	if (kind == ZYDIS_CATEGORY_X87_ALU &&
	    (memory->element_type == ZYDIS_ELEMENT_TYPE_INT || text_starts(name, "fi")))
		return !text_starts(name, "fi") ? "" :
		       memory->size == 16	? "s" :
		       memory->size == 32	? "l" :
						  "ll";
	if (kind == ZYDIS_CATEGORY_X87_ALU)
		return memory->size == 32		    ? "s" :
		       memory->size == 64		    ? "l" :
		       memory->size == 80 && name[1] != 'b' ? "t" :
							      "";
	if (kind == ZYDIS_CATEGORY_WIDENOP || kind == ZYDIS_CATEGORY_SHIFT ||
	    kind == ZYDIS_CATEGORY_ROTATE || strstr(name, "si2s"))
		return strlen(name) == 4 ? "" : size_suffix(memory->size);
	if (find_operand(it, ZYDIS_OPERAND_TYPE_REGISTER) ||
	    (kind != ZYDIS_CATEGORY_BINARY && kind != ZYDIS_CATEGORY_LOGICAL &&
	     kind != ZYDIS_CATEGORY_DATAXFER && !text_starts(name, "bt")))
		return "";
	return size_suffix(memory->size);
}

/* In the suffixed syntax, the operations on whole numbers have it always. */
static const char *usual_suffix(const struct decoded *it)
{
	switch (it->whole.meta.category) {
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_MISC:
		if (!it->whole.operand_count_visible || it->whole.raw.imm[0].is_relative)
			return NULL;
		break;
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SEMAPHORE:
	case ZYDIS_CATEGORY_SHIFT:
		break;
	default:
		return NULL;
	}
	return it->whole.meta.isa_ext == ZYDIS_ISA_EXT_BASE ||
			       it->whole.meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE ?
		       size_suffix(it->whole.operand_width) :
		       NULL;
}

static bool spell_condition(char *spelled, size_t room, const char *name, const char *suffix)
{
	static const char *const stems[] = { "j", "set", "cmov" };
	static const char *const conditions[][2] = {
		{ "z", "e" },	{ "nz", "ne" }, { "nb", "ae" },
		{ "nbe", "a" }, { "nl", "ge" }, { "nle", "g" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
		for (size_t k = 0; text_starts(name, stems[i]) && k < ARRAY_SIZE(conditions); k++)
			if (text_equal(name + strlen(stems[i]), conditions[k][0]))
				return snprintf(spelled, room, "%s%s%s", stems[i], conditions[k][1],
						suffix) > 0;
	return false;
}

static void spell(const struct x86 *x86, const struct decoded *it, const char *name, char *spelled,
		  size_t room)
{
	static const char *const att_names[][2] = { { "cbw", "cbtw" },	{ "cwde", "cwtl" },
						    { "cdqe", "cltq" }, { "cwd", "cwtd" },
						    { "cdq", "cltd" },	{ "cqo", "cqto" } };
	const char *usual = x86->suffixed ? usual_suffix(it) : NULL;
	const char *suffix = x86->intel ? "" : usual ?: att_suffix(it, name);

	if (spell_condition(spelled, room, name, usual ?: ""))
		return;
	if (!x86->intel && (text_starts(name, "movzx") || text_starts(name, "movsx"))) {
		snprintf(spelled, room, "%.4s%s%s", name, size_suffix(it->operands[1].size),
			 size_suffix(it->operands[0].size));
		return;
	}
	for (size_t i = 0; !x86->intel && i < ARRAY_SIZE(att_names); i++)
		name = text_equal(name, att_names[i][0]) ? att_names[i][1] : name;
	if (it->whole.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    (it->whole.raw.imm[0].size == 64 || it->whole.raw.disp.size == 64))
		suffix = usual ? "absq" : "abs";
	snprintf(spelled, room, "%s%s", name, suffix);
}

static void copy_operands(const struct x86 *x86, const struct decoded *it, const char *from,
			  struct instruction_text *text)
{
	char *to = text->operands;

	/* Zydis shows the register field that a long nop ignores. */
	if (it->whole.meta.category == ZYDIS_CATEGORY_WIDENOP && !x86->intel && *from == '%')
		from += strcspn(from, " ");
	if (!x86->intel && (flow_of(&it->whole) == FLOW_CALL || flow_of(&it->whole) == FLOW_JUMP))
		*to++ = '*';
	for (bool skip = true; *from && to + 1 < text->operands + sizeof(text->operands); from++) {
		if (*from != ' ' || !(skip || from[1] == '{'))
			*to++ = *from;
		skip = *from == ',' && !x86->suffixed;
	}
	*to = '\0';
	if (it->whole.meta.category == ZYDIS_CATEGORY_WIDENOP && x86->intel)
		text->operands[strcspn(text->operands, ",")] = '\0';

	const char *relative = strstr(text->operands, x86->intel ? "rip" : "(%rip)"),
		   *start = relative;
	if (!relative)
		return;
	while (!x86->intel && start > text->operands && !strchr(",*:", start[-1]))
		start--;
	text->data_start = (u8)(start - text->operands);
	text->data_end = (u8)(relative + strcspn(relative, ")]") + !x86->intel - text->operands);
}

static void describe(const struct x86 *x86, const struct decoded *it,
		     const struct instruction *instruction, struct instruction_text *text)
{
	const char *name = ZYDIS(x86, MnemonicGetString, it->whole.mnemonic);
	char whole[256] = "", spelled[24];

	ZYDIS(x86, FormatterFormatInstruction, &x86->formatter, &it->whole, it->operands,
	      it->whole.operand_count_visible, whole, sizeof(whole), instruction->address, NULL);

	const char *start = strstr(whole, name) ?: whole, *rest = start + strcspn(start, " ");
	spell(x86, it, name, spelled, sizeof(spelled));
	snprintf(text->mnemonic, sizeof(text->mnemonic), "%.*s%s", (int)MIN(start - whole, 20),
		 whole, spelled);
	if (!instruction->has_target)
		copy_operands(x86, it, rest + !!*rest, text);
}

static bool decode_x86(void *state, size_t available, struct instruction *instruction,
		       struct instruction_text *text)
{
	const struct x86 *x86 = state;
	struct decoded it;

	if (!ZYAN_SUCCESS(x86->decode(&x86->decoder, instruction->bytes, available, &it.whole,
				      it.operands)))
		return false;

	const ZydisDecodedOperand *memory = find_operand(&it, ZYDIS_OPERAND_TYPE_MEMORY);
	u64 next = instruction->address + it.whole.length;
	u64 mask = it.whole.machine_mode == ZYDIS_MACHINE_MODE_LONG_64 ? ~0ULL : UINT32_MAX;

	instruction->size = it.whole.length;
	instruction->flow = (u8)flow_of(&it.whole);
	instruction->fusion = (u8)fusion_of(&it);
	instruction->transfer = (u8)transfer_of(&it.whole);
	instruction->compares =
		it.whole.mnemonic == ZYDIS_MNEMONIC_CMP || it.whole.mnemonic == ZYDIS_MNEMONIC_TEST;
	instruction->has_target = it.whole.raw.imm[0].is_relative;
	instruction->target =
		instruction->has_target ? (next + it.whole.raw.imm[0].value.u) & mask : 0;
	if (memory && memory->mem.base == ZYDIS_REGISTER_RIP)
		instruction->data = next + (u64)memory->mem.disp.value;
	else if (memory && !memory->mem.base && memory->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		 memory->mem.segment == ZYDIS_REGISTER_DS)
		instruction->data = (u64)memory->mem.disp.value & mask;
	if (text)
		describe(x86, &it, instruction, text);
	return true;
}

const struct instruction_set x86_instructions = { open_x86, free, decode_x86, 1, x86_effect };
