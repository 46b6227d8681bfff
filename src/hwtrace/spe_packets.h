/* Arm SPE follows one operation in so many, and writes what became of it as a record of packets. */
#pragma once

#include "base/cursor.h"

enum spe_kind {
	SPE_BAD,
	SPE_PADDING,
	SPE_END,
	SPE_TIME, /* it also ends the record */
	SPE_ADDRESS,
	SPE_COUNTER,
	SPE_CONTEXT,
	SPE_CLASS,
	SPE_EVENTS,
	SPE_SOURCE,
};

/* The indexes of addresses, of counters, and of classes. */
enum { SPE_INSTRUCTION, SPE_TARGET, SPE_DATA, SPE_PHYSICAL, SPE_ADDRESS_COUNT };
enum { SPE_TOTAL_LATENCY };
enum { SPE_OTHER, SPE_ACCESS, SPE_BRANCH };

/* The bits of SPE_EVENTS. */
enum {
	SPE_L1_ACCESS = 1 << 2,
	SPE_L1_MISS = 1 << 3,
	SPE_TLB_ACCESS = 1 << 4,
	SPE_TLB_MISS = 1 << 5,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LAST_LEVEL_ACCESS = 1 << 8,
	SPE_LAST_LEVEL_MISS = 1 << 9,
	SPE_REMOTE = 1 << 10,
};

/* The top byte of an address packet holds a tag, or the level of privilege. */
#define SPE_ADDRESS_MASK (BIT(56) - 1)

struct spe_packet {
	enum spe_kind kind;
	u8 index;
	u64 payload;
};

/* Takes at least one byte. */
struct spe_packet spe_packet_next(struct cursor *bytes);

struct spe_operation {
	u64 addresses[SPE_ADDRESS_COUNT];
	u64 events, latency, ticks, source;
	s32 tid;
	bool has_instruction, has_ticks, has_source, has_tid;
	bool loads, stores;
	bool damaged;
};

/* False if the bytes end before the record does. */
bool spe_operation_next(struct cursor *bytes, struct spe_operation *operation);
/* As PERF_SAMPLE_DATA_SRC has it; 0 for an operation that is no access. `core` is a main id
 * register. */
u64 spe_data_source(const struct spe_operation *operation, u64 core);
/* Moves from any byte to where a record is sure to start. */
void spe_find_record(struct cursor *bytes);
