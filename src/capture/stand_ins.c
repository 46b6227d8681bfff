#include "capture/stand_ins.h"

#include "perfdata/sample.h"

const char *const stand_in_names[STAND_IN_COUNT] = {
	[UNSEEN] = "[stack not seen]",
	[TOO_SHORT] = "[wait too short to see]",
	[DENIED] = "[stack not readable]",
	[IN_KERNEL] = "[kernel, not sampled]",
	[WOKEN_BY] = "[woken by]",
	[BY_INTERRUPT] = "[timer or device]",
	[BY_STRANGER] = "[task not recorded]",
	[BY_EXIT] = "[exit]",
};

void stand_ins_name(const struct header *stored, struct output *records)
{
	for (enum stand_in kind = 0; kind < STAND_IN_COUNT; kind++) {
		size_t start = record_begin(records, PERF_RECORD_KSYMBOL, 0);
		u16 type_and_flags[] = { PERF_RECORD_KSYMBOL_TYPE_OOL, 0 };

		output_u64(records, stand_in_address(kind));
		output_u32(records, STAND_IN_SIZE);
		output_bytes(records, type_and_flags, sizeof(type_and_flags));
		record_add_text(records, stand_in_names[kind]);
		sample_id_add(records, stored->events.items[0], 0, 0, 0);
		record_end(records, start);
	}
}
