/* Takes the rows that a store gives, and makes a message of pprof's from them. For answer.c. */
#pragma once

#include "profile/pprof_message.h"
#include "store/answer.h"

/* Those of a stack, or the labels of a group. */
struct answer_parts {
	size_t count;
	void *items;
};

struct answer_sum {
	u64 stack;
	struct answer_parts *group;
	int64_t values[2];
};

struct answer {
	struct store *store;
	const struct answer_plan *plan;
	text_vector keys; /* the labels that are told apart */
	struct intern_pool pool;
	VECTOR(struct answer_sum) sums;
	struct pair_map groups, stacks, location_numbers, string_numbers, mapping_of, function_of;
	struct pair_map found; /* the numbers of the locations that the store has */
	VECTOR(char *) strings;
	VECTOR(Pprof__Sample *) samples;
	VECTOR(Pprof__Mapping *) mappings;
	VECTOR(Pprof__Location *) locations;
	VECTOR(Pprof__Function *) functions;
	VECTOR(int64_t) comments;
};

/* The caller sets the first two fields, and then calls this. */
void answer_begin(struct answer *answer);
void answer_free(struct answer *answer);

/* Visitors of rows, in the order of their use. */
/* A stack, a group, its hits and its weight. */
void answer_take_sum(void *context, char *const *cells);
/* A group, and the value of each key. */
void answer_take_group(void *context, char *const *cells);
#define STACK_COLUMNS "id, locations"
void answer_take_stack(void *context, char *const *cells);
#define LOCATION_COLUMNS "id, depth, binary, build_id, space, address, name, raw_name, file, line"
void answer_take_location(void *context, char *const *cells);

FALLIBLE struct error *answer_finish(struct answer *answer, struct pprof_file **file);
