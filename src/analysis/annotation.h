/*
 * A function's instructions with their source between them, and the weight of each. A function of
 * an interpreted language has its lines of source in the place of instructions.
 */
#pragma once

#include "binary/code.h"
#include "binary/source_files.h"
#include "disasm/instruction.h"
#include "profile/selection.h"

#define NO_LINE UINT32_MAX

enum line_kind {
	LINE_INSTRUCTION,
	LINE_SOURCE,
	LINE_FUNCTION, /* the code that follows is of this function, inlined or not */
};

struct block_sums {
	u64 count, instructions, cycles;
};

struct annotation_line {
	enum line_kind kind;
	const char *text; /* a mnemonic, a line of source, or a function's name */
	const char *file; /* or NULL */
	u32 number;

	/* The rest is for instructions. */
	struct instruction instruction;
	const char *operands;
	u8 data_start, data_end;
	const struct symbol *referred; /* what its target or data lies in, or NULL */
	u32 target_line; /* of a jump inside the function, or NO_LINE */
	u32 jumps_here;
	bool fused; /* a branch that the core runs as one with the instruction before it */
	struct weight *weights; /* by event */
	/* Of the blocks between two branches that it lies in, and of those that end with it. */
	struct block_sums within, ending;
};

struct annotation_options {
	bool intel_syntax;
	struct source_files *sources; /* NULL for instructions alone */
};

struct annotation {
	struct binary *binary; /* pinned while the annotation lasts */
	const struct symbol *symbol;
	struct code code;
	VECTOR(struct annotation_line) lines;
	u32_vector instructions; /* their lines */
	text_vector notes; /* why source is missing or in doubt */

	struct event_range events;
	struct weight *own, *totals; /* by event: of the function, and of the whole profile */
	struct weight *weights;
	struct block_sums blocks; /* those that have a count of cycles */
	size_t covered; /* the instructions in them */
	struct arena arena;
};

static inline bool annotation_is_of_source(const struct annotation *annotation)
{
	return annotation->binary->kind == BINARY_SOURCE;
}

/* Free it even after an error, which names the function and says what to do. */
FALLIBLE struct error *annotation_make(struct annotation *annotation, const struct header *header,
				       struct binary *binary, const struct symbol *symbol,
				       const struct annotation_options *options);
/* The site of a profile's location, which must have a symbol. */
FALLIBLE struct error *annotation_find(const struct profile *profile, const struct catalog *catalog,
				       const struct location *location, const struct site **site);
/* Both steps. */
FALLIBLE struct error *annotation_make_at(struct annotation *annotation,
					  const struct profile *profile,
					  const struct catalog *catalog,
					  const struct location *location,
					  const struct annotation_options *options);
void annotation_free(struct annotation *annotation);

/* Replaces the weights by those of some selected tallies. Others than the function's are passed
 * over. */
void annotation_weigh(struct annotation *annotation, const struct selection *selection,
		      const u32_vector *tallies);
/* The line of the instruction that covers an address, or NO_LINE. */
u32 annotation_line_at(const struct annotation *annotation, u64 address);
