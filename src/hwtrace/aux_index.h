/* Where a recording's trace lies, and how it was taken. Finding out takes a pass of its own. */
#pragma once

#include "perfdata/hwtrace_format.h"
#include "perfdata/reader.h"

struct aux_piece {
	u64 position; /* of its bytes in the input */
	u64 size, offset, reference; /* as in its record */
	u64 time; /* the latest among the records that are stored before it */
};

/* What the hardware wrote between being started and being stopped: an AUX record. */
struct aux_stretch {
	u64 offset, size, flags, time;
	s32 cpu, tid;
};

/* What one ring gave: the trace of a CPU, or of a thread. */
struct aux_stream {
	s32 cpu, tid; /* either may be -1 */
	VECTOR(struct aux_piece) pieces;
	VECTOR(struct aux_stretch) stretches;
	u64_vector losses; /* the offsets at which trace may be missing */
	bool unframed; /* CoreSight from one CPU's own buffer */
};

struct code_arrival {
	u64 time, start, length;
};

/* What the kernel has told a CPU's trace unit to call itself. The CPU may be -1. */
struct hardware_id {
	s32 cpu;
	u64 id;
};

struct aux_index {
	u32 type; /* 0 if there is no trace */
	u64 *facts; /* with zeros after them, up to PT_FACT_COUNT */
	size_t fact_count;
	struct time_conversion clock;
	bool by_cpu;
	VECTOR(struct aux_stream *) streams;
	VECTOR(struct code_arrival) arrivals; /* of executable mappings */
	VECTOR(struct hardware_id) hardware_ids;
};

/* Leaves the reader where it is. Free the index even after an error. */
FALLIBLE struct error *aux_index_read(struct aux_index *aux, const struct reader *reader);
void aux_index_free(struct aux_index *aux);

/* By the flags of an AUX record. With CoreSight, a collision is a pause to change buffers. */
static inline bool aux_ends_in_loss(const struct aux_index *aux, u64 flags)
{
	return flags & PERF_AUX_FLAG_TRUNCATED ||
	       (aux->type == TRACE_CORESIGHT && flags & PERF_AUX_FLAG_COLLISION);
}
