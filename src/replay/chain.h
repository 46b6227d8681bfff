/* Walks a call chain, in which markers say whether kernel or user addresses follow. */
#pragma once

#include "perfdata/format.h"

struct chain_walk {
	const raw_u64 *next, *end;
	u32 frames_left;
	u8 cpumode; /* of the address that chain_next() gave */
};

static inline u8 chain_marker_cpumode(u64 marker)
{
	if (marker == (u64)PERF_CONTEXT_USER)
		return PERF_RECORD_MISC_USER;
	if (marker == (u64)PERF_CONTEXT_KERNEL)
		return PERF_RECORD_MISC_KERNEL;
	return marker == (u64)PERF_CONTEXT_HV ? PERF_RECORD_MISC_HYPERVISOR :
						PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

static inline struct chain_walk chain_walk(const raw_u64 *chain, u64 length, u32 max_frames)
{
	return (struct chain_walk){ chain, length ? chain + length : chain, max_frames,
				    PERF_RECORD_MISC_USER };
}

/* Innermost first. A marker that we do not know ends the chain: what follows has no meaning for us.
 */
static inline bool chain_next(struct chain_walk *walk, u64 *address)
{
	while (walk->next != walk->end && walk->frames_left) {
		*address = *walk->next++;
		if (*address < (u64)PERF_CONTEXT_MAX) {
			walk->frames_left--;
			return true;
		}
		walk->cpumode = chain_marker_cpumode(*address);
		if (walk->cpumode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
			walk->next = walk->end;
	}
	return false;
}
