#include "profile/table.h"
#include "render/shared_lines_text.h"

struct sum_line {
	const char *title;
	u64 set, share_of; /* the second for a percentage */
};

static const struct sum_line all_sums[] = {
	{ "Total records", COUNTED(RECORDS) },
	{ "Locked Load/Store Operations", COUNTED(LOCKED) },
	{ "Load Operations", COUNTED(LOADS) },
	{ "Loads - uncacheable", COUNTED(LOAD_UNCACHED) },
	{ "Loads - IO", COUNTED(LOAD_IO) },
	{ "Loads - Miss", COUNTED(LOAD_MISS) },
	{ "Loads - no mapping", COUNTED(LOAD_NO_ADDRESS) },
	{ "Load Fill Buffer Hit", COUNTED(FILL_BUFFER) },
	{ "Load L1D hit", COUNTED(L1) },
	{ "Load L2D hit", COUNTED(L2) },
	{ "Load LLC hit", COUNTED(LAST_LEVEL) | COUNTED(LOCAL_HITM) },
	{ "Load Local HITM", COUNTED(LOCAL_HITM) },
	{ "Load Remote HITM", COUNTED(REMOTE_HITM) },
	{ "Load Remote HIT", COUNTED(REMOTE_HIT) },
	{ "Load Local DRAM", COUNTED(LOCAL_MEMORY) },
	{ "Load Remote DRAM", COUNTED(REMOTE_MEMORY) },
	{ "Load MESI State Exclusive", COUNTED(EXCLUSIVE) },
	{ "Load MESI State Shared", COUNTED(SHARED) },
	{ "Load LLC Misses", LOADS_BEYOND_CACHES },
	{ "Load access blocked by data", COUNTED(BLOCKED_BY_DATA) },
	{ "Load access blocked by address", COUNTED(BLOCKED_BY_ADDRESS) },
	{ "Load HIT Local Peer", COUNTED(LOCAL_PEER) },
	{ "Load HIT Remote Peer", COUNTED(REMOTE_PEER) },
	{ "LLC Misses to Local DRAM", COUNTED(LOCAL_MEMORY), LOADS_BEYOND_CACHES },
	{ "LLC Misses to Remote DRAM", COUNTED(REMOTE_MEMORY), LOADS_BEYOND_CACHES },
	{ "LLC Misses to Remote cache (HIT)", COUNTED(REMOTE_HIT), LOADS_BEYOND_CACHES },
	{ "LLC Misses to Remote cache (HITM)", COUNTED(REMOTE_HITM), LOADS_BEYOND_CACHES },
	{ "Store Operations", COUNTED(STORES) },
	{ "Store - uncacheable", COUNTED(STORE_UNCACHED) },
	{ "Store - no mapping", COUNTED(STORE_NO_ADDRESS) },
	{ "Store L1D Hit", COUNTED(STORE_HIT) },
	{ "Store L1D Miss", COUNTED(STORE_MISS) },
	{ "Store No available memory level", COUNTED(STORE_NO_LEVEL) },
	{ "No Page Map Rejects", COUNTED(UNMAPPED) },
	{ "Unable to parse data source", COUNTED(UNKNOWN) },
	{ 0 },
};

static const struct sum_line shared_sums[] = {
	{ "Load HITs on shared lines", COUNTED(LOADS) },
	{ "Fill Buffer Hits on shared lines", COUNTED(FILL_BUFFER) },
	{ "L1D hits on shared lines", COUNTED(L1) },
	{ "L2D hits on shared lines", COUNTED(L2) },
	{ "LLC hits on shared lines", COUNTED(LAST_LEVEL) | COUNTED(LOCAL_HITM) },
	{ "Load hits on peer cache or nodes", ANY_PEER },
	{ "Locked Access on shared lines", COUNTED(LOCKED) },
	{ "Blocked Access on shared lines",
	  COUNTED(BLOCKED_BY_DATA) | COUNTED(BLOCKED_BY_ADDRESS) },
	{ "Store HITs on shared lines", COUNTED(STORES) },
	{ "Store L1D hits on shared lines", COUNTED(STORE_HIT) },
	{ "Store No available memory level", COUNTED(STORE_NO_LEVEL) },
	{ "Total Merged records", ANY_HITM | COUNTED(STORES) },
	{ 0 },
};

void sharing_heading_print(struct output *out, const char *title)
{
	static const char rule[] = "=================================================";

	output_printf(out, "%s\n%-*s\n%s\n", rule, (int)strlen(rule), title, rule);
}

static void print_sums(struct output *out, const struct sum_line *line,
		       const struct access_counts *counts)
{
	for (; line->title; line++) {
		u64 sum = access_counts_sum(counts, line->set);

		if (line->share_of)
			output_printf(out, "  %-34s: %10.1f%%\n", line->title,
				      percent_of(sum, access_counts_sum(counts, line->share_of)));
		else
			output_printf(out, "  %-34s: %10llu\n", line->title, sum);
	}
	output_char(out, '\n');
}

void sharing_sums_print(struct output *out, const struct shared_lines *lines)
{
	sharing_heading_print(out, "            Trace Event Information");
	print_sums(out, all_sums, &lines->total);
	sharing_heading_print(out, "    Global Shared Cache Line Event Information");
	output_printf(out, "  %-34s: %10llu\n", "Total Shared Cache Lines", lines->shared_count);
	print_sums(out, shared_sums, &lines->of_shared);
}
