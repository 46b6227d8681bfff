/* Where a recording's Intel PT lies, and how it was taken. Finding out takes a pass of its own. */
#pragma once

#include "perfdata/reader.h"
#include "perfdata/trace_format.h"

struct trace_piece {
	u64 position; /* of its bytes in the input */
	u64 size, offset, reference; /* as in its record */
};

/* What one ring gave: the trace of a CPU, or of a thread. */
struct trace_stream {
	s32 cpu, tid; /* either may be -1 */
	VECTOR(struct trace_piece) pieces;
	u64_vector losses; /* the offsets at which the ring was full */
};

struct code_arrival {
	u64 time, start, length;
};

struct survey {
	bool found;
	u64 facts[PT_FACT_COUNT];
	VECTOR(struct trace_stream *) streams;
	VECTOR(struct code_arrival) arrivals; /* of executable mappings */
	struct pair_map by_owner;
};

/* Leaves the reader where it is. Free the survey even after an error. */
FALLIBLE struct error *survey_take(struct survey *survey, const struct reader *reader);
void survey_free(struct survey *survey);
