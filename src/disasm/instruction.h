/* Decodes machine code: x86 with Zydis, arm64 with Capstone. Each is loaded when it is first
 * needed. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum flow { FLOW_ON, FLOW_JUMP, FLOW_BRANCH /* conditional */, FLOW_CALL, FLOW_RETURN };

/*
 * An x86 core runs some pairs of an operation and a branch as one. An operation has the highest
 * class of branch that it takes, and a branch has its own class.
 */
enum fusion { FUSES_NOTHING, FUSES_SIGNED, FUSES_CARRY, FUSES_ANY };

/* The branches that may leave the program, or change its segment. */
enum transfer {
	TRANSFER_NONE,
	TRANSFER_FAR,
	TRANSFER_SYSCALL,
	TRANSFER_SYSRET,
	TRANSFER_INT,
	TRANSFER_IRET
};

/* The last is AT&T's with a size after most mnemonics, and a space between operands. */
enum syntax { SYNTAX_ATT, SYNTAX_INTEL, SYNTAX_SUFFIXED };

struct instruction {
	u64 address;
	u64 target; /* of a direct jump or call */
	u64 data; /* what a memory operand, or on arm64 a pair of instructions, refers to; or 0 */
	const u8 *bytes;
	u8 size;
	u8 flow, fusion, transfer;
	bool has_target;
	bool compares; /* it only sets flags; AMD's cores fuse no others */
	bool invalid;
};

/* As objdump spells them. A direct target is left out; it would be the last operand. */
struct instruction_text {
	char mnemonic[48];
	char operands[160];
	/* The part of the operands that stands for `data`, if there is one. */
	u8 data_start, data_end;
};

#define NO_REGISTER 0xff

/* How the target gets its value. The source is a register, or else the memory operand. */
enum operation {
	OPERATION_OTHER,
	OPERATION_MOVE,
	OPERATION_CHOOSE, /* a conditional move */
	OPERATION_ADD,
	OPERATION_ADD_CONSTANT,
	OPERATION_SET,
	OPERATION_ADDRESS,
};

/* What an instruction does with addresses. Registers have their DWARF numbers. */
struct effect {
	u8 operation, target, source;
	u8 base, index, scale;
	u16 written; /* a bit for each register */
	s32 pushed; /* bytes */
	s64 displacement, constant;
	bool accesses, stores, thread_local, uses_stack, pads;
};

struct disassembler;

/* An error names a machine that is not supported, or a library that is missing. */
FALLIBLE struct error *disassembler_new(u16 elf_machine, enum syntax syntax,
					struct disassembler **disassembler);
void disassembler_free(struct disassembler *disassembler);
/* Takes one instruction off the code, or as few bytes as could be one. `text` may be NULL. */
void disassembler_next(struct disassembler *disassembler, struct cursor *code, u64 address,
		       struct instruction *instruction, struct instruction_text *text);

/* For x86-64 only. */
void disassembler_effect(struct disassembler *disassembler, const struct instruction *instruction,
			 struct effect *effect);

/* What each instruction set provides. */
struct instruction_set {
	struct error *(*open)(u16 elf_machine, enum syntax syntax, void **state);
	void (*close)(void *state);
	/* The instruction comes with its address and bytes. False if they are not one. */
	bool (*decode)(void *state, size_t available, struct instruction *instruction,
		       struct instruction_text *text);
	u8 unit; /* the smallest size */
	void (*effect)(void *state, const struct instruction *instruction, struct effect *effect);
};

extern const struct instruction_set x86_instructions, arm64_instructions;
