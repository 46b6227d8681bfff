/* How perf.data holds hardware traces, and the samples that are made from them. */
#pragma once

#include "perfdata/format.h"

#include <linux/perf_event.h>

/* The first field of an AUXTRACE_INFO record. */
enum { TRACE_INTEL_PT = 1, TRACE_INTEL_BTS, TRACE_CORESIGHT, TRACE_ARM_SPE };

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
