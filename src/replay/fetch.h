/* The instruction at an address of a scene. Each is read and decoded once. */
#pragma once

#include "disasm/instruction.h"
#include "replay/machine.h"

#define LONGEST_INSTRUCTION 15

struct fetched {
	u64 target; /* of a direct jump or call */
	struct binary *binary; /* NULL if nothing is mapped there */
	u8 size; /* 0 if the code cannot be had, or is no instruction */
	u8 flow, transfer;
	bool has_target;
	u16 elf_machine;
	u8 bytes[LONGEST_INSTRUCTION];
};

/* A zero-filled fetcher is ready, and takes code that is in no ELF file for x86-64. */
struct fetcher {
	u16 recorded_machine;
	struct pair_map instructions, pages, disassemblers;
	struct arena arena;
	bool complained;
};

void fetcher_free(struct fetcher *fetcher);
/* For one who decodes them: the bytes up to a little past the end of their page, or none. */
struct cursor fetch_bytes(struct fetcher *fetcher, const struct scene *scene, u8 cpumode,
			  u64 address, struct binary **binary);
const struct fetched *fetch_anew(struct fetcher *fetcher, const struct scene *scene, u8 cpumode,
				 u64 address);

static inline const struct fetched *fetch(struct fetcher *fetcher, const struct scene *scene,
					  u8 cpumode, u64 address)
{
	return pair_map_get(&fetcher->instructions, KEY(scene_space(scene, cpumode)) | cpumode, address).constant ?:
		       fetch_anew(fetcher, scene, cpumode, address);
}

/* As in "callq main+0x0". Nothing for an instruction that could not be fetched. */
void fetched_print(struct fetcher *fetcher, struct output *out, const struct scene *scene,
		   u8 cpumode, u64 address);
