/* Walks a call chain, in which markers say whether kernel or user addresses follow. */
#pragma once

#include "perfdata/hidden_frames.h"

#define CUT_FRAME_NAME "[cut]"
#define INLINED_SUFFIX " (inlined)"

struct chain_walk {
	const raw_u64 *next, *end;
	u32 frames_left;
	/* Of the address that chain_next() gave: its level, and its place among those of that
	 * level, from 1. */
	u8 cpumode;
	u32 place;
	bool shows_hidden;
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

static inline struct chain_walk chain_walk(const raw_u64 *chain, u64 length, u32 max_frames,
					   bool shows_hidden)
{
	return (struct chain_walk){ chain, length ? chain + length : chain, max_frames,
				    PERF_RECORD_MISC_USER, .shows_hidden = shows_hidden };
}

static inline struct chain_walk sample_walk(const struct sample *sample, u32 max_frames)
{
	return chain_walk(sample->chain, sample->chain_length, max_frames,
			  sample->event && sample->event->shows_hidden);
}

/* Innermost first. A marker that we do not know ends the chain: what follows has no meaning for us.
 */
static inline bool chain_next(struct chain_walk *walk, u64 *address)
{
	while (walk->next != walk->end && walk->frames_left) {
		*address = *walk->next++;
		if (*address < (u64)PERF_CONTEXT_MAX) {
			walk->frames_left--;
			walk->place++;
			return true;
		}
		walk->place = 0;
		walk->cpumode = chain_marker_cpumode(*address);
		if (walk->cpumode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
			walk->next = walk->end;
		else if (walk->cpumode == PERF_RECORD_MISC_USER && !walk->shows_hidden)
			walk->next = skip_hidden_run(walk->next, walk->end);
	}
	return false;
}

/* Whether its user addresses come from our unwinder, which points into the call and not after it.
 */
static inline bool chain_is_unwound(const struct perf_event_attr *attr)
{
	return attr_is_unwound(attr) || attr_needs_unwinding(attr);
}

/* Whether the last address follows a call, so that the source line to show is that of the byte
 * before. */
static inline bool chain_gave_return_address(const struct chain_walk *walk, bool unwound)
{
	return walk->place > 1 && !(unwound && walk->cpumode == PERF_RECORD_MISC_USER);
}

/* By default, only unwound stacks show their inlined functions. */
enum inlining { INLINE_UNWOUND, INLINE_NEVER, INLINE_ALWAYS };

static inline bool chain_shows_inlines(enum inlining inlining, const struct perf_event_attr *attr)
{
	return inlining == INLINE_UNWOUND ? chain_is_unwound(attr) : inlining == INLINE_ALWAYS;
}
