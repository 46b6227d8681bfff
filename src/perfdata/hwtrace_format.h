/* How perf.data holds hardware traces, and the samples that are made from them. */
#pragma once

#include "perfdata/format.h"

#include <linux/perf_event.h>

/* The first field of an AUXTRACE_INFO record. */
enum { TRACE_INTEL_PT = 1, TRACE_INTEL_BTS, TRACE_CORESIGHT, TRACE_ARM_SPE };

static inline const char *trace_name(u32 type)
{
	static const char *const names[] = { "hardware", "Intel PT", "Intel BTS", "CoreSight",
					     "Arm SPE" };

	return names[type < ARRAY_SIZE(names) ? type : 0];
}

/* The words that follow it for Intel PT. Older recorders wrote fewer. */
enum pt_fact {
	PT_PMU_TYPE,
	PT_TIME_SHIFT,
	PT_TIME_MULTIPLIER,
	PT_TIME_ZERO,
	PT_HAS_TIME_ZERO,
	PT_TSC_BIT,
	PT_NO_COMPRESSION_BIT,
	PT_SWITCH_SOURCE,
	PT_SNAPSHOTS,
	PT_BY_CPU,
	PT_MTC_BIT,
	PT_MTC_PERIOD_BITS,
	PT_TSC_RATIO_NUMERATOR,
	PT_TSC_RATIO_DENOMINATOR,
	PT_CYC_BIT,
	PT_BASE_RATIO,
	PT_FILTER_LENGTH,
	PT_FACT_COUNT
};

/* For CoreSight: these, and then a block for each CPU. A block has the magic number of the CPU's
 * trace unit, the CPU, from version 1 on the number of its registers, and the registers. */
enum { CORESIGHT_VERSION, CORESIGHT_TYPE_AND_CPUS, CORESIGHT_SNAPSHOTS, CORESIGHT_FACT_COUNT };

#define MAGIC_ETM4 0x4040404040404040ULL
#define MAGIC_ETE 0x5050505050505050ULL

enum etm_register {
	ETM_CONFIG,
	ETM_TRACE_ID,
	ETM_IDR0,
	ETM_IDR1,
	ETM_IDR2,
	ETM_IDR8,
	ETM_AUTHENTICATION,
	ETM_ARCHITECTURE, /* only for ETE */
	ETM_REGISTER_COUNT
};

/* Bits of ETM_CONFIG: the trace has thread ids from a register of the kernel's level, or of the
 * hypervisor's. */
#define ETM_THREADS_FROM_EL1 BIT(6)
#define ETM_THREADS_FROM_EL2 (BIT(7) | BIT(15))

/* The body of a TIME_CONV record. Older recorders wrote only the first three fields. */
struct time_conversion {
	u64 shift, multiplier, zero;
	u64 epoch, mask; /* for a short counter, which wraps */
	u8 has_zero, is_short, reserved[6];
};

/* In nanoseconds. */
static inline u64 time_of_ticks(const struct time_conversion *clock, u64 ticks)
{
	unsigned shift = clock->shift % 64;

	if (clock->is_short)
		ticks = clock->epoch + ((ticks - clock->epoch) & clock->mask);
	return clock->zero + (ticks >> shift) * clock->multiplier +
	       ((ticks & (BIT(shift) - 1)) * clock->multiplier >> shift);
}

/* A piece is padded with zeros to a multiple of this. */
#define TRACE_ALIGNMENT 8
#define MAX_TRACE_PIECE (1024 * MIB)

/* A piece of trace. Its bytes follow, and are not counted in the header's size. */
struct PACKED trace_record {
	struct record header;
	u64 size;
	u64 offset; /* among all the bytes of its ring */
	u64 reference; /* the time stamp counter when it was copied */
	u32 ring;
	s32 tid, cpu;
	u32 reserved;
};

#define TRACE_MESSAGE_SIZE 64

struct PACKED trace_error_record {
	struct record header;
	u32 type, code;
	s32 cpu, pid, tid;
	u32 format; /* with 0, the message starts in place of the time */
	u64 ip, time;
	char message[TRACE_MESSAGE_SIZE];
};

/* The attr type of events that stand for packets, and their configs. */
#define EVENT_TYPE_PACKET 0x80000000U
enum packet_event {
	PACKET_PTWRITE,
	PACKET_MWAIT,
	PACKET_POWER_ENTRY,
	PACKET_STOP,
	PACKET_POWER_EXIT,
	PACKET_RATIO,
	PACKET_SYNC,
	PACKET_EVENT_COUNT
};

/* The raw data of their samples. A ratio has 8 bytes of it, and a stop 4. */
struct PACKED packet_data {
	u32 flags;
	u64 payload;
};

/* What a decoded instruction or branch does. Scripts know each by a letter. */
#define MOVE_LETTERS "bcrosyiABEx"
enum {
	MOVE_BRANCH = 1,
	MOVE_CALL = 1 << 1,
	MOVE_RETURN = 1 << 2,
	MOVE_CONDITIONAL = 1 << 3,
	MOVE_SYSTEM = 1 << 4,
	MOVE_ASYNCHRONOUS = 1 << 5,
	MOVE_INTERRUPT = 1 << 6,
	MOVE_ABORT = 1 << 7,
	MOVE_TRACE_BEGIN = 1 << 8,
	MOVE_TRACE_END = 1 << 9,
	MOVE_IN_TRANSACTION = 1 << 10,
};

/* Each of its samples is one branch, from the ip to the address. */
static inline bool attr_is_branch_trace(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && !attr->freq &&
	       attr->sample_period == 1;
}
