/* The machine code of a function, from wherever its binary has it. */
#pragma once

#include "binary/binary.h"

#define MAX_FUNCTION_SIZE (16 * MIB)

struct code {
	struct output bytes;
	char *origin; /* the file that they came from */
	u16 elf_machine;
};

/* `recorded_machine` is for code that comes from no ELF file. An error says why the code cannot be
 * had, and what to do. Free the code even then. */
FALLIBLE struct error *code_read(struct code *code, struct binary *binary,
				 const struct symbol *symbol, u16 recorded_machine);
/* The same for some bytes from one of the binary's addresses. It has none if they cannot be had. */
void code_read_at(struct code *code, struct binary *binary, u64 address, u64 size,
		  u16 recorded_machine);
void code_free(struct code *code);
