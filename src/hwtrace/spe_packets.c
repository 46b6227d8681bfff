#include "hwtrace/spe_packets.h"

#include <linux/perf_event.h>

#define EXTENSION_MASK 0xfc
#define EXTENSION 0x20
#define LONGEST_PACKET 10

struct spe_packet spe_packet_next(struct cursor *bytes)
{
	static const struct {
		u8 mask, value, index_mask;
		enum spe_kind kind;
	} forms[] = {
		{ 0xf8, 0xb0, 7, SPE_ADDRESS }, { 0xf8, 0x98, 7, SPE_COUNTER },
		{ 0xfc, 0x64, 3, SPE_CONTEXT }, { 0xfc, 0x48, 3, SPE_CLASS },
		{ 0xcf, 0x42, 0, SPE_EVENTS },	{ 0xcf, 0x43, 0, SPE_SOURCE },
		{ 0xff, 0x71, 0, SPE_TIME },
	};
	/* Only addresses and counters have so many indexes that they need a byte before them. */
	static const size_t extensible = 2;
	u8 first = cursor_u8(bytes);
	struct cursor rest = *bytes;
	bool extended = (first & EXTENSION_MASK) == EXTENSION;
	u8 header = extended ? cursor_u8(&rest) : first;

	if (!header || first == 1)
		return (struct spe_packet){ header ? SPE_END : SPE_PADDING };
	for (size_t i = 0; i < (extended ? extensible : ARRAY_SIZE(forms)); i++) {
		if ((header & forms[i].mask) != forms[i].value)
			continue;

		struct spe_packet packet = { forms[i].kind,
					     (u8)((header & forms[i].index_mask) |
						  (extended ? (first & 3) << 3 : 0)) };
		for (unsigned at = 0; at < 1U << (header >> 4 & 3); at++)
			packet.payload |= (u64)cursor_u8(&rest) << 8 * at;
		*bytes = rest;
		return rest.overrun ? (struct spe_packet){ SPE_BAD } : packet;
	}
	return (struct spe_packet){ SPE_BAD };
}

static void take_address(struct spe_operation *operation, struct spe_packet packet)
{
	u64 address = packet.payload & SPE_ADDRESS_MASK;
	bool in_kernel = packet.index != SPE_PHYSICAL && address > SPE_ADDRESS_MASK / 2;

	if (packet.index < SPE_ADDRESS_COUNT)
		operation->addresses[packet.index] = address | (in_kernel ? ~SPE_ADDRESS_MASK : 0);
	operation->has_instruction |= packet.index == SPE_INSTRUCTION;
}

static void take_packet(struct spe_operation *operation, struct spe_packet packet)
{
	switch (packet.kind) {
	case SPE_ADDRESS:
		take_address(operation, packet);
		break;
	case SPE_COUNTER:
		if (packet.index == SPE_TOTAL_LATENCY)
			operation->latency = packet.payload;
		break;
	case SPE_CONTEXT:
		operation->tid = (s32)packet.payload;
		operation->has_tid = true;
		break;
	case SPE_CLASS:
		*(packet.payload & 1 ? &operation->stores : &operation->loads) =
			packet.index == SPE_ACCESS;
		break;
	case SPE_EVENTS:
		operation->events = packet.payload;
		break;
	case SPE_SOURCE:
		operation->source = packet.payload;
		operation->has_source = true;
		break;
	case SPE_TIME:
		operation->ticks = packet.payload;
		operation->has_ticks = true;
		break;
	default:
		operation->damaged |= packet.kind == SPE_BAD;
	}
}

bool spe_operation_next(struct cursor *bytes, struct spe_operation *operation)
{
	*operation = (struct spe_operation){ 0 };
	while (bytes->left) {
		struct spe_packet packet = spe_packet_next(bytes);

		take_packet(operation, packet);
		if (packet.kind == SPE_END || packet.kind == SPE_TIME)
			return true;
	}
	return false;
}

/* A packet starts at one of the first bytes. Where the readings from all of them meet, so does one.
 */
void spe_find_record(struct cursor *bytes)
{
	struct spe_operation rest;

	for (u64 starts = BIT(LONGEST_PACKET) - 1; starts != 1 && bytes->left; starts >>= 1) {
		struct cursor packet = *bytes;

		if (starts & 1) {
			spe_packet_next(&packet);
			starts |= BIT(MIN(bytes->left - packet.left, LONGEST_PACKET));
		}
		cursor_u8(bytes);
	}
	spe_operation_next(bytes, &rest);
}

/* Each design may number the sources of data in its own way. These of Arm's share one. */
static bool has_arms_sources(u64 core)
{
	/* Neoverse N1, V1, N2 and V2; Cortex X1C, X3, A720, X925 and A725. */
	static const u16 parts[] = {
		0xd0c, 0xd40, 0xd49, 0xd4f, 0xd4c, 0xd4e, 0xd81, 0xd85, 0xd87
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if ((core >> 24 & 0xff) == 'A' && (core >> 4 & 0xfff) == parts[i])
			return true;
	return false;
}

#define HIT(level, number) \
	(PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, number))
#define NO_LEVEL (PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA))

static u64 level_by_source(const struct spe_operation *operation)
{
	static const u64 levels[] = {
		[0x0] = HIT(L1, L1) | PERF_MEM_S(SNOOP, NONE),
		[0x8] = HIT(L2, L2) | PERF_MEM_S(SNOOP, NONE),
		[0x9] = HIT(L2, L2) | PERF_MEM_S(SNOOPX, PEER), /* another core */
		[0xa] = HIT(L3, L3) | PERF_MEM_S(SNOOPX, PEER), /* the cluster's cache */
		[0xb] = HIT(L3, L3) | PERF_MEM_S(SNOOP, HIT), /* the system's cache */
		[0xc] = HIT(L3, L3) | PERF_MEM_S(SNOOPX, PEER), /* another cluster */
		[0xd] = NO_LEVEL | PERF_MEM_S(REMOTE, REMOTE) | PERF_MEM_S(SNOOPX, PEER),
		[0xe] = HIT(LOC_RAM, RAM) | PERF_MEM_S(SNOOP, NONE),
	};

	if (operation->stores)
		return NO_LEVEL | PERF_MEM_S(SNOOP, NA);
	return operation->source < ARRAY_SIZE(levels) ? levels[operation->source] : 0;
}

static u64 level_by_events(u64 events)
{
	u64 remote = events & SPE_REMOTE ? PERF_MEM_S(REMOTE, REMOTE) : 0;
	bool is_last = events & (SPE_LAST_LEVEL_ACCESS | SPE_LAST_LEVEL_MISS);

	if (!is_last && !(events & (SPE_L1_ACCESS | SPE_L1_MISS)))
		return remote;
	return remote | (is_last ? PERF_MEM_S(LVL, L3) : PERF_MEM_S(LVL, L1)) |
	       (events & (is_last ? SPE_LAST_LEVEL_MISS : SPE_L1_MISS) ? PERF_MEM_S(LVL, MISS) :
									 PERF_MEM_S(LVL, HIT));
}

u64 spe_data_source(const struct spe_operation *operation, u64 core)
{
	u64 source = operation->stores ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD);

	if (!operation->loads && !operation->stores)
		return 0;
	if (operation->events & (SPE_TLB_ACCESS | SPE_TLB_MISS))
		source |= PERF_MEM_S(TLB, WK) |
			  (operation->events & SPE_TLB_MISS ? PERF_MEM_S(TLB, MISS) :
							      PERF_MEM_S(TLB, HIT));
	return source | (has_arms_sources(core) && (operation->has_source || operation->stores) ?
				 level_by_source(operation) :
				 level_by_events(operation->events));
}
