/* Where a recording's Intel PT lies, and how it was taken. Finding out takes a pass of its own. */
#pragma once

#include "perfdata/hwtrace_format.h"
#include "perfdata/reader.h"

struct aux_piece {
	u64 position; /* of its bytes in the input */
	u64 size, offset, reference; /* as in its record */
};

/* What one ring gave: the trace of a CPU, or of a thread. */
struct aux_stream {
	s32 cpu, tid; /* either may be -1 */
	VECTOR(struct aux_piece) pieces;
	u64_vector losses; /* the offsets at which the ring was full */
};

struct code_arrival {
	u64 time, start, length;
};

struct aux_index {
	bool found;
	u64 facts[PT_FACT_COUNT];
	VECTOR(struct aux_stream *) streams;
	VECTOR(struct code_arrival) arrivals; /* of executable mappings */
	struct pair_map by_owner;
};

/* Leaves the reader where it is. Free the index even after an error. */
FALLIBLE struct error *aux_index_read(struct aux_index *aux, const struct reader *reader);
void aux_index_free(struct aux_index *aux);
