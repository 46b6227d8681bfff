/* A memory sample's data source in words. */
#pragma once

#include "base/output.h"

#include <linux/perf_event.h>

/* "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A" */
void data_source_print(struct output *out, u64 source);
/* Its parts. */
void data_source_print_level(struct output *out, u64 source);
void data_source_print_snoop(struct output *out, u64 source);
void data_source_print_tlb(struct output *out, u64 source);
void data_source_print_lock(struct output *out, u64 source);
void data_source_print_block(struct output *out, u64 source);

#define SOURCE_PART(source, name, bits) ((source) >> PERF_MEM_##name##_SHIFT & (BIT(bits) - 1))
#define SOURCE_MASK(name, bits) ((BIT(bits) - 1) << PERF_MEM_##name##_SHIFT)

/* What perf gives to a sample that has none: each part is "not available". */
#define NO_DATA_SOURCE 0x5080021ULL

/* The numbers of levels that are newer than some kernel headers. */
enum { LEVEL_L2_BUFFER = 5, LEVEL_MEMORY_SIDE_CACHE = 6, LEVEL_UNCACHED = 8, LEVEL_CXL, LEVEL_IO };

/* The PERF_MEM_LVLNUM_* that served the access, whichever of the two encodings the source has. */
u32 data_source_level(u64 source);
/* "4K" */
void page_size_print(struct output *out, u64 size);
