#include "hwtrace/pt_clock.h"

#define STAMP_BITS 56
#define TMA_BITS 16

static u64 scale(u64 value, u64 numerator, u64 denominator)
{
	return denominator ? value / denominator * numerator +
				     value % denominator * numerator / denominator :
			     0;
}

static u64 crystal_to_ticks(const struct pt_clock *clock, u64 count)
{
	return scale(count, clock->facts[PT_TSC_RATIO_NUMERATOR],
		     clock->facts[PT_TSC_RATIO_DENOMINATOR]);
}

/* An MTC packet has eight bits of the crystal's count, from this one up. */
static u32 mtc_shift(const struct pt_clock *clock)
{
	u64 bits = clock->facts[PT_MTC_PERIOD_BITS];

	return bits ? (u32)((clock->config & bits) >> __builtin_ctzll(bits)) % TMA_BITS : 0;
}

static void set_ticks(struct pt_clock *clock, u64 ticks)
{
	clock->ticks = clock->cycles_start = MAX(clock->ticks, ticks);
	clock->cycles = 0;
}

/* The packet lacks the top byte, so the nearest time to the reference is meant. */
static u64 whole_stamp(u64 stamp, u64 reference)
{
	u64 whole = stamp | reference >> STAMP_BITS << STAMP_BITS;

	if (whole > reference && whole - reference > BIT(STAMP_BITS - 1) && whole >> STAMP_BITS)
		return whole - BIT(STAMP_BITS);
	return whole < reference && reference - whole > BIT(STAMP_BITS - 1) ?
		       whole + BIT(STAMP_BITS) :
		       whole;
}

static void take_alignment(struct pt_clock *clock, const struct pt_packet_tma *tma)
{
	u32 shift = mtc_shift(clock);

	clock->crystal_start =
		clock->stamp - tma->fc - crystal_to_ticks(clock, tma->ctc & (BIT(shift) - 1));
	clock->crystal_ticks = 0;
	clock->last_mtc = (u32)tma->ctc >> shift;
	clock->mtc_mask =
		clock->facts[PT_TSC_RATIO_DENOMINATOR] ? (u32)BIT(MIN(8, TMA_BITS - shift)) - 1 : 0;
}

static void take_crystal(struct pt_clock *clock, u32 count)
{
	u32 steps = ((count - clock->last_mtc - 1) & clock->mtc_mask) + 1;

	clock->crystal_ticks += (u64)steps << mtc_shift(clock);
	clock->last_mtc = count;
	clock->mtc_mask = UINT8_MAX;
	set_ticks(clock, clock->crystal_start + crystal_to_ticks(clock, clock->crystal_ticks));
}

void pt_clock_take(struct pt_clock *clock, const struct pt_packet *packet, u64 reference)
{
	switch (packet->type) {
	case ppt_tsc:
		clock->stamp = whole_stamp(packet->payload.tsc.tsc, reference);
		clock->mtc_mask = 0;
		set_ticks(clock, clock->stamp);
		break;
	case ppt_tma:
		take_alignment(clock, &packet->payload.tma);
		break;
	case ppt_mtc:
		if (clock->mtc_mask)
			take_crystal(clock, packet->payload.mtc.ctc);
		break;
	case ppt_cbr:
		clock->ratio = packet->payload.cbr.ratio;
		set_ticks(clock, 0);
		break;
	case ppt_cyc:
		clock->cycles += packet->payload.cyc.value;
		if (clock->stamp)
			clock->ticks =
				clock->cycles_start +
				scale(clock->cycles, clock->facts[PT_BASE_RATIO], clock->ratio);
		break;
	default:
		break;
	}
}

u64 pt_nanoseconds(const u64 *facts, u64 ticks)
{
	struct time_conversion clock = { facts[PT_TIME_SHIFT], facts[PT_TIME_MULTIPLIER],
					 facts[PT_TIME_ZERO] };

	return time_of_ticks(&clock, ticks);
}

u64 pt_ticks(const u64 *facts, u64 nanoseconds)
{
	return scale(nanoseconds, BIT(facts[PT_TIME_SHIFT] % 64), facts[PT_TIME_MULTIPLIER]) ?:
		       nanoseconds;
}
