/* ELF files that are put together in memory, since libdw reads DWARF from nothing else. */
#pragma once

#include "base/output.h"
#include "binary/image.h"

/* One without bytes is left out. */
struct made_section {
	const char *name;
	struct cursor bytes;
	u64 address;
};

struct made_elf {
	u16 machine;
	bool swap; /* it has the other byte order */
	const struct made_section *sections;
	size_t count;
};

/* Adds the file to an empty output. */
void made_elf_write(const struct made_elf *elf, struct output *out);
/* An image that points at the sections' bytes, which must outlive it; or NULL. */
struct image *made_elf_open(const struct made_elf *elf);

/* Adds the low `size` bytes of a number, in this machine's byte order or in the other. */
void output_number(struct output *out, u64 value, size_t size, bool swap);
