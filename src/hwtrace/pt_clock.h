/* The time in a trace: whole time stamps, ticks of the crystal since then, and cycles since those.
 */
#pragma once

#include "hwtrace/pt_packets.h"

/* Set `facts` and `config`; the rest starts at zero. */
struct pt_clock {
	const u64 *facts;
	u64 config;
	u64 ticks; /* of the time stamp counter. It never goes back. */
	u64 stamp, crystal_start, crystal_ticks, cycles_start, cycles;
	u32 last_mtc, mtc_mask; /* the mask is 0 while the crystal's count is unknown */
	u8 ratio;
};

/* Takes in any packet. `reference` is a time near it. */
void pt_clock_take(struct pt_clock *clock, const struct pt_packet *packet, u64 reference);
/* On the clock of the recording's samples. */
u64 pt_nanoseconds(const u64 *facts, u64 ticks);
/* For a length of time. */
u64 pt_ticks(const u64 *facts, u64 nanoseconds);
