/*
 * The layout of perf.data.
 *
 * A file is a file_header, the events' attrs and ids, the records, a table of feature sections and
 * the sections. A pipe is the first 16 bytes of the header and then records only: attrs and
 * features travel as records. Records of the kernel's types may end with a sample id, laid out by
 * the attr.
 */
#pragma once

#include "base/build_id.h"

#include <linux/perf_event.h>

#define FILE_MAGIC 0x32454c4946524550ULL /* "PERFILE2" when little-endian */
#define PIPE_HEADER_SIZE 16
#define RECORD_MAX_SIZE 0xffff
#define FEATURE_BITS 256
#define JIT_MAP_PATH "/tmp/perf-%d.map"
/* Where the kernel runs the instructions that uprobes have replaced. */
#define PROBE_PAGE_PATH "[uprobes]"
#define KERNEL_COPIES "kcore_dir" /* in a recording that is a directory */
#define KERNEL_NAME "[kernel.kallsyms]"

/*
 * Ends a call chain whose outermost callers are unknown. It lies just below the context markers,
 * where no code can be, so perf shows it as one unknown frame.
 */
#define CHAIN_CUT ((u64)PERF_CONTEXT_MAX - 1)

/* The fields of a sample id, and those that start a sample. Each takes one word. */
#define ID_FIELDS                                                                      \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define LEADING_FIELDS (ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

struct file_section {
	u64 offset, size;
};

struct file_header {
	u64 magic, size, attr_size;
	struct file_section attrs, data, event_types;
	u64 features[FEATURE_BITS / 64];
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_COUNT
};

/*
 * Since Linux 6.19 a chain may end with this marker and a cookie. The user's part then comes in a
 * record of its own, when the thread leaves the kernel: the cookie, a count, and the addresses.
 */
#define CONTEXT_USER_DEFERRED ((u64)-640)
#define RECORD_CALLCHAIN_DEFERRED 22

/* The record types that tools write. The kernel's are in linux/perf_event.h. */
enum {
	RECORD_CONDENSED =
		0, /* in no file: what a reader keeps of a sample. It starts with its time. */
	RECORD_FIRST_TOOL_TYPE = 64,
	RECORD_ATTR = RECORD_FIRST_TOOL_TYPE,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_TYPE_COUNT
};

enum { UPDATE_UNIT, UPDATE_SCALE, UPDATE_NAME, UPDATE_CPUS };
/* Our own kinds, which perf passes over. They read the same in both byte orders. */
#define UPDATE_THINNED 0x5400000000000054ULL /* how many samples others weigh for */
#define UPDATE_MISSED 0x5300000000000053ULL /* see struct missed_weight */
#define UPDATE_FUNCTION 0x4600000000000046ULL /* see binary/language_functions.h */
#define UPDATE_HEAP 0x4800000000000048ULL /* see struct heap_curve */
#define UPDATE_SPAN_NAME 0x4d0000000000004dULL /* for these two, see marked_calls.h */
#define UPDATE_SPANS 0x4300000000000043ULL
#define UPDATE_WAIT 0x5700000000000057ULL /* see wait_causes.h */
#define UPDATE_CLUSTERS 0x4c0000000000004cULL /* with counts: 32 bits for each CPU */
#define UPDATE_NOTE 0x4e0000000000004eULL /* what only the recorder could know */

/* In the misc field of a build-id record: the size byte is valid. */
#define MISC_BUILD_ID_SIZE 0x8000

struct PACKED record {
	u32 type;
	u16 misc, size;
};

struct PACKED mmap_record {
	struct record header;
	s32 pid, tid;
	u64 start, length, offset;
	char path[];
};

struct PACKED mmap2_record {
	struct record header;
	s32 pid, tid;
	u64 start, length, offset;
	union PACKED {
		struct PACKED {
			u32 major, minor;
			u64 inode, generation;
		};
		struct PACKED { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			u8 build_id_size, reserved[3], build_id[BUILD_ID_MAX];
		};
	};
	u32 protection, flags;
	char path[];
};

struct PACKED comm_record {
	struct record header;
	s32 pid, tid;
	char comm[];
};

/* Fork and exit. */
struct PACKED task_record {
	struct record header;
	s32 pid, parent_pid, tid, parent_tid;
	u64 time;
};

/* Records that start with a thread: read, itrace start, CPU-wide switch and namespaces. */
struct PACKED thread_record {
	struct record header;
	s32 pid, tid;
	u64 words[];
};

/* Records that start with 64-bit words. */
struct PACKED words_record {
	struct record header;
	u64 words[];
};

struct PACKED ksymbol_record {
	struct record header;
	u64 address;
	u32 length;
	u16 type, flags;
	char name[];
};

struct PACKED build_id_record {
	struct record header;
	s32 pid;
	u8 build_id[BUILD_ID_MAX], size, reserved[3];
	char path[];
};

struct PACKED update_record {
	struct record header;
	u64 type, id;
	char data[];
};

struct PACKED branch {
	u64 from, to, flags;
};

/* In branch_sample_type, since Linux 6.8: a word of counters follows for each branch. */
#define BRANCH_COUNTERS BIT(19)

#define BRANCH_MISPREDICTED BIT(0)
#define BRANCH_PREDICTED BIT(1)
#define BRANCH_IN_TRANSACTION BIT(2)
#define BRANCH_ABORT BIT(3)
#define BRANCH_CYCLES(flags) ((u32)((flags) >> 4 & 0xffff))
#define BRANCH_TYPE(flags) ((u32)((flags) >> 20 & 0xf))

static inline u8 record_cpumode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline u64 record_word(const struct record *record, size_t index)
{
	return ((const struct words_record *)record)->words[index];
}
