#include "render/record_counts_text.h"

static void print_count(struct output *out, const char *name, u64 count, u64 total, bool skip_empty)
{
	if (!count && skip_empty)
		return;
	output_printf(out, "%16s events: %10llu", name, count);
	if (total)
		output_printf(out, "  (%4.1f%%)", 100.0 * (double)count / (double)total);
	output_char(out, '\n');
}

void stats_print(struct output *out, const struct header *header,
		 const struct record_counts *counts, bool skip_empty)
{
	output_text(out, "\nAggregated stats:\n");
	print_count(out, "TOTAL", counts->total, 0, false);
	for (u32 type = 0; type < RECORD_TYPE_COUNT; type++)
		if (record_type_name(type))
			print_count(out, record_type_name(type), counts->by_type[type],
				    counts->total, skip_empty);
	print_count(out, "UNKNOWN", counts->unknown, counts->total, true);

	vector_foreach(event, &header->events) {
		struct event_counts own = record_counts_of(counts, *event);

		if (skip_empty && !own.samples && !own.lost_samples)
			continue;
		output_printf(out, "%s stats:\n", (*event)->name);
		print_count(out, "SAMPLE", own.samples, 0, skip_empty);
		print_count(out, "LOST_SAMPLES", own.lost_samples, 0, skip_empty);
	}
}
