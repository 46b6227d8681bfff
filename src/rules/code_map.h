/*
 * A binary's code as it lies in memory: the instruction at each address, where functions start, and
 * what is imported. Each part is read when it is first needed. Addresses are those of the file's
 * symbols.
 */
#pragma once

#include "binary/image.h"
#include "disasm/arch.h"
#include "disasm/lift.h"

struct code_map;

/* What the loader puts into a slot of the global offset table. */
struct import {
	const char *name;
	u64 definition; /* if this binary has such a function itself, or 0 */
};

/* The image must outlive the map. An error names a library that is missing. */
FALLIBLE struct error *code_map_new(const struct image *image, struct code_map **map);
void code_map_free(struct code_map *map);

/* Up to the end of their segment. */
struct cursor code_map_bytes(struct code_map *map, u64 address);
bool code_map_has_code(const struct code_map *map, u64 address);
/* Where there is no code, it is an instruction that stops. */
void code_map_lift(struct code_map *map, u64 address, struct lifted *lifted);
/* The call that would return to an address. */
bool code_map_call_before(struct code_map *map, u64 address, struct lifted *call);
/* Whether some named function ends in a call of this one, which then does not always return. */
bool code_map_is_last_callee(struct code_map *map, u64 function);
/* NULL if the slot has no named relocation. */
const struct import *code_map_import(struct code_map *map, u64 slot);

/* These give the start of a function at or before an address, or 0. The first goes by symbols, and
 * the second by the index of the unwind tables, which also lists the cold parts of functions. */
u64 code_map_named_start(struct code_map *map, u64 address);
u64 code_map_listed_start(struct code_map *map, u64 address);
/* The nearest address within `reach` that the binary seems to call or to take. It may be no
 * function's start, and not even an instruction's. */
u64 code_map_likely_start(struct code_map *map, u64 address, u64 reach);
