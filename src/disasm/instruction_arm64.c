/* Capstone gives the text. Flow and addresses are read from the encoding, which is simple for them.
 */
#include "base/library.h"
#include "base/memory.h"
#include "disasm/instruction.h"

#include <capstone/capstone.h>
#include <stdio.h>

#define BITS(word, first, count) ((word) >> (first) & (u32)(BIT(count) - 1))

struct arm64 {
	void *library;
	csh handle;
	cs_insn *decoded;
	u64 pages[32]; /* what adrp has last put in each register, or 0 */
};

static struct error *open_arm64(UNUSED u16 elf_machine, enum syntax syntax, void **state)
{
	struct arm64 arm64 = { 0 };

	if (syntax == SYNTAX_INTEL)
		return error_new("Intel syntax is for x86, and this code is arm64. Leave out -M");
	TRY(library_load(LIBRARY_CAPSTONE, &arm64.library));
	if (LIBRARY_CALL(arm64.library, cs_open, CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN,
			 &arm64.handle))
		return error_new("this libcapstone was built without arm64. Install the package "
				 "libcapstone4");
	arm64.decoded = LIBRARY_CALL(arm64.library, cs_malloc, arm64.handle);
	*state = copy_bytes(&arm64, sizeof(arm64));
	return NULL;
}

static void close_arm64(void *state)
{
	struct arm64 *arm64 = state;

	LIBRARY_CALL(arm64->library, cs_free, arm64->decoded, 1);
	LIBRARY_CALL(arm64->library, cs_close, &arm64->handle);
	free(arm64);
}

static u64 signed_value(u64 value, int bits)
{
	return value - ((value & BIT(bits - 1)) << 1);
}

static void find_flow(u32 word, struct instruction *instruction)
{
	u64 words = 0;

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		words = signed_value(BITS(word, 0, 26), 26);
	} else if ((word & 0xff000000) == 0x54000000 ||
		   (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		instruction->flow = FLOW_BRANCH;
		words = signed_value(BITS(word, 5, 19), 19);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		instruction->flow = FLOW_BRANCH;
		words = signed_value(BITS(word, 5, 14), 14);
	} else {
		if ((word & 0xfe9f0000) ==
		    0xd61f0000) /* br, blr, ret, with or without authentication */
			instruction->flow = BITS(word, 22, 1) ? FLOW_RETURN :
					    BITS(word, 21, 1) ? FLOW_CALL :
								FLOW_JUMP;
		return;
	}
	instruction->has_target = true;
	instruction->target = instruction->address + words * 4;
}

/* A global takes two instructions: adrp for its page, and an add, load or store for the rest. */
static void find_data(struct arm64 *arm64, u32 word, struct instruction *instruction)
{
	u64 page = arm64->pages[BITS(word, 5, 5)], *written = &arm64->pages[BITS(word, 0, 5)];
	bool transfers = (word & 0x3b000000) == 0x39000000, is_vector = BITS(word, 26, 1);

	if ((word & 0x9f000000) == 0x90000000) {
		*written = (instruction->address & ~0xfffULL) +
			   (signed_value(BITS(word, 5, 19) << 2 | BITS(word, 29, 2), 21) << 12);
		return;
	}
	if (page && (word & 0xffc00000) == 0x91000000)
		instruction->data = page + BITS(word, 10, 12);
	else if (page && transfers)
		instruction->data = page + ((u64)BITS(word, 10, 12)
					    << (is_vector && BITS(word, 23, 1) ? 4 : word >> 30));
	if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_RETURN)
		memset(arm64->pages, 0, sizeof(arm64->pages));
	else if (instruction->flow == FLOW_CALL)
		arm64->pages[0] = arm64->pages[1] = 0; /* a register that is used unwritten after a
							  call is its result, or has been kept */
	else if (!instruction->flow && !(transfers && (is_vector || !BITS(word, 22, 2))))
		*written = 0;
	if ((word & 0x3e400000) == 0x28400000) /* ldp */
		arm64->pages[BITS(word, 10, 5)] = 0;
}

static bool decode_arm64(void *state, size_t available, struct instruction *instruction,
			 struct instruction_text *text)
{
	struct arm64 *arm64 = state;
	const u8 *bytes = instruction->bytes;
	uint64_t address = instruction->address;

	if (available < 4)
		return false;

	u32 word = (u32)bytes[0] | (u32)bytes[1] << 8 | (u32)bytes[2] << 16 | (u32)bytes[3] << 24;
	instruction->size = 4;
	find_flow(word, instruction);
	find_data(arm64, word, instruction);
	if (!text)
		return true;
	if (!LIBRARY_CALL(arm64->library, cs_disasm_iter, arm64->handle, &bytes, &available,
			  &address, arm64->decoded)) {
		snprintf(text->mnemonic, sizeof(text->mnemonic), ".inst");
		snprintf(text->operands, sizeof(text->operands), "0x%08x", word);
		return true;
	}
	const char *operands = arm64->decoded->op_str,
		   *target = instruction->has_target ? strrchr(operands, '#') : NULL;
	snprintf(text->mnemonic, sizeof(text->mnemonic), "%s", arm64->decoded->mnemonic);
	snprintf(text->operands, sizeof(text->operands), "%.*s",
		 (int)(target ? (size_t)(target - operands) : strlen(operands)), operands);
	return true;
}

const struct instruction_set arm64_instructions = { open_arm64, close_arm64, decode_arm64, 4 };
