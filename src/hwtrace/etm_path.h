/*
 * Makes instructions and branches of what OpenCSD says of one trace unit.
 *
 * OpenCSD walks the code, and gives ranges of instructions that each end with a branch or an
 * exception. Where a branch went is known only from the next range, so it waits until then.
 */
#pragma once

#include "hwtrace/decoding.h"
#include "hwtrace/etm_units.h"

/* Set the first three fields; the rest starts at zero. */
struct etm_path {
	const struct trace_flow *flow;
	const struct etm_unit *unit;
	struct lane lane;

	u64 since; /* the segment began no earlier */
	bool has_begun; /* it has given instructions */
	const char *comm; /* the thread's, at the end of the segment */
	u64 following; /* the address after the last range, or 0 while tracing is off */
	struct {
		u64 from;
		u32 moves; /* 0 if there is none */
		u8 size;
		bool is_exception;
	} branch;
	bool overflowed; /* OpenCSD tells of it twice: where the trace ends, and where it goes on */
	bool astray; /* in code that cannot be read */
	const struct binary *unreadable;
};

void etm_path_enter(struct etm_path *path, s32 tid);
/* Copies code for OpenCSD, and returns how much there was. */
u32 etm_path_read(const struct etm_path *path, u64 address, void *bytes, u32 size);
void etm_path_take(struct etm_path *path, const ocsd_generic_trace_elem *element);
/* Tracing has stopped. With a fault, which may be 0, a part of the trace is missing. */
void etm_path_end(struct etm_path *path, enum trace_fault fault);
