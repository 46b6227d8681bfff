/* The layouts that a filter which was built for perf expects. perf-dlfilter(1) describes them. */
#pragma once

#include "base/types.h"

#include <linux/perf_event.h>

struct filter_sample {
	u32 size;
	u16 instruction_latency, third_weight;
	u64 ip;
	s32 pid, tid;
	u64 time, address, id, stream_id, period, weight, transaction, instructions, cycles;
	s32 cpu;
	u32 moves;
	u64 data_source, physical_address, data_page_size, code_page_size, cgroup;
	u8 cpumode, address_has_name;
	u16 misc;
	u32 raw_size;
	const void *raw;
	u64 branch_count;
	const void *branches;
	u64 chain_length;
	const void *chain;
	const char *event;
	s32 guest, guest_cpu;
};

struct filter_place {
	u32 size, offset;
	const char *function;
	u64 address, function_start, function_end;
	const char *binary;
	u8 binding, is_64_bit, is_in_kernel;
	u32 build_id_size;
	const u8 *build_id;
	u8 is_filtered;
	const char *comm;
};

/* The filter has a variable of this type, which we fill in. */
struct filter_services {
	const struct filter_place *(*place_of_ip)(void *context);
	const struct filter_place *(*place_of_address)(void *context);
	const char **(*arguments)(void *context, int *count);
	s32 (*place_of)(void *context, u64 address, struct filter_place *place);
	const u8 *(*instruction)(void *context, u32 *length);
	const char *(*line)(void *context, u32 *number);
	const struct perf_event_attr *(*attr)(void *context);
	s32 (*code)(void *context, u64 address, void *bytes, u32 size);
};
