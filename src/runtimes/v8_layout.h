/* Where things are in one build of V8. Most comes from its v8dbg_ symbols, and the rest from a
 * table of the versions that are known. */
#pragma once

#include "binary/binary.h"
#include "runtimes/v8_builtins.h"
#include "runtimes/v8_probe_facts.h"

#define V8_MOST_BYTECODES 256
#define V8_MOST_OPERATIONS 128

struct v8_layout {
	struct v8_setting setting; /* with the file's addresses */
	bool has_flagged_positions; /* see v8_read_positions() */
	u8 safepoint_count; /* where a table of safepoints has their number */
	/* The size of each bytecode: alone, after the prefix Wide, and after ExtraWide. */
	u8 bytecode_sizes[3][V8_MOST_BYTECODES];
	/* Of the operations in a translation: see v8_calls.c. */
	u32 operand_counts[V8_MOST_OPERATIONS];
	u64 operation_count;
	struct v8_builtins *builtins;
	u64 builtins_shift; /* from an offset in the file to an address */
};

/* These are the module's `examine` and `forget`. */
void *v8_examine(struct binary *binary, const struct image *image, char **refusal);
void v8_layout_free(void *layout);
