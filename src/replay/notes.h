/* What the recorder and the report both tell the user when something is off. */
#pragma once

#include "binary/binary.h"
#include "perfdata/counts.h"

void note_losses(u64 samples, u64 lost, u64 throttles);
/* The same from counts, and that a trace's buffer was full. */
void note_counted_losses(const struct record_counts *counts);

struct blame {
	struct binary *binary;
	u64 samples;
};

/* Samples by the binary that let them down. A zero-filled list is empty. */
struct blame_list {
	VECTOR(struct blame) entries;
	struct pair_map places;
};

void blame_add(struct blame_list *list, struct binary *binary, u64 samples);
void blame_list_free(struct blame_list *list);

/* Why an address in the binary has no symbol, and what to do, without a full stop. */
const char *remedy_for_names(const struct binary *binary);
/* Names the binaries in which at least one percent of all samples have no symbol. */
void note_missing_names(struct blame_list *nameless, u64 samples);

/* Why stacks are cut. A zero-filled one has seen none. */
struct cut_stacks {
	u64 count;
	u64 without_stack; /* the kernel found no user stack to copy */
	struct blame_list no_rule;
};

/* `binary` and `address` give the last frame, if it is mapped. `alone`: it is a kernel sample's
 * only user frame. */
void cut_stacks_add(struct cut_stacks *cuts, struct binary *binary, u64 address, bool alone,
		    u64 samples);
#define CUT_REMEDY "Try --call-graph fp on a build with frame pointers"

/* `remedy` is for the stacks that were too deep for their copy. */
void note_cut_stacks(struct cut_stacks *cuts, u64 samples, const char *remedy);
