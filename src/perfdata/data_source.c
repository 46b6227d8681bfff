#include "perfdata/data_source.h"

/* The names of the bits that are set, after those since `start`. Bits named "" are skipped. */
static void print_bits(struct output *out, size_t start, u64 bits, const char *const *names)
{
	for (; *names; names++, bits >>= 1)
		if (bits & 1 && **names)
			output_printf(out, "%s%s", out->length > start ? " or " : "", *names);
}

static void print_outcome(struct output *out, size_t start, bool hit, bool miss)
{
	output_printf(out, "%s%s%s", out->length > start ? "" : "N/A", hit ? " hit" : "",
		      miss ? " miss" : "");
}

void data_source_print_level(struct output *out, u64 source)
{
	static const char *const levels[] = { "N/A",
					      "",
					      "",
					      "L1",
					      "LFB/MAB",
					      "L2",
					      "L3",
					      "Local RAM",
					      "Remote RAM (1 hop)",
					      "Remote RAM (2 hops)",
					      "Remote Cache (1 hop)",
					      "Remote Cache (2 hops)",
					      "I/O",
					      "Uncached",
					      NULL };
	static const char *const numbered[16] = { [9] = "CXL", "I/O",  "Any cache", "LFB/MAB",
						  "RAM",       "PMEM", "N/A" };
	static const char *const hops[8] = { NULL, "core, same node", "node, same socket",
					     "socket, same board", "board" };
	u64 bits = SOURCE_PART(source, LVL, 14), number = SOURCE_PART(source, LVLNUM, 4),
	    distance = SOURCE_PART(source, HOPS, 3);
	size_t start = out->length;

	output_text(out, SOURCE_PART(source, REMOTE, 1) ? "Remote " : "");
	/* A number of hops replaces the older bits. */
	if (hops[distance])
		output_printf(out, "%s ", hops[distance]);
	size_t names_start = out->length;
	print_bits(out, names_start, distance ? 0 : bits, levels);
	output_text(out, number && out->length > names_start ? " or " : "");
	if (numbered[number])
		output_text(out, numbered[number]);
	else if (number)
		output_printf(out, "L%llu", number);
	print_outcome(out, start, bits & PERF_MEM_LVL_HIT, bits & PERF_MEM_LVL_MISS);
}

static const char *operation_name(u64 bits)
{
	static const char *const names[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };

	return bits ? names[__builtin_ctzll(bits)] : "No";
}

void data_source_print_snoop(struct output *out, u64 source)
{
	static const char *const snoops[] = { "N/A",  "None", "Hit",  "Miss",
					      "HitM", "Fwd",  "Peer", NULL };
	size_t start = out->length;

	print_bits(out, start, SOURCE_PART(source, SNOOP, 5) | SOURCE_PART(source, SNOOPX, 2) << 5,
		   snoops);
	print_outcome(out, start, false, false);
}

void data_source_print_tlb(struct output *out, u64 source)
{
	static const char *const tlbs[] = { "N/A", "", "", "L1", "L2", "Walker", "Fault", NULL };
	u64 tlb = SOURCE_PART(source, TLB, 7);
	size_t start = out->length;

	print_bits(out, start, tlb, tlbs);
	print_outcome(out, start, tlb & PERF_MEM_TLB_HIT, tlb & PERF_MEM_TLB_MISS);
}

void data_source_print_lock(struct output *out, u64 source)
{
	u64 lock = SOURCE_PART(source, LOCK, 2);

	output_text(out, lock & PERF_MEM_LOCK_NA ? "N/A" : lock ? "Yes" : "No");
}

void data_source_print_block(struct output *out, u64 source)
{
	u64 blocked = SOURCE_PART(source, BLK, 3);

	if (!blocked || blocked & PERF_MEM_BLK_NA)
		output_text(out, " N/A");
	else
		output_printf(out, "%s%s", blocked & PERF_MEM_BLK_DATA ? " Data" : "",
			      blocked & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

void data_source_print(struct output *out, u64 source)
{
	output_printf(out, "|OP %s|LVL ", operation_name(SOURCE_PART(source, OP, 5)));
	data_source_print_level(out, source);
	output_text(out, "|SNP ");
	data_source_print_snoop(out, source);
	output_text(out, "|TLB ");
	data_source_print_tlb(out, source);
	output_text(out, "|LCK ");
	data_source_print_lock(out, source);
	output_text(out, "|BLK ");
	data_source_print_block(out, source);
}

u32 data_source_level(u64 source)
{
	/* By the older bits, from that of L1 on. */
	static const u8 levels[] = { PERF_MEM_LVLNUM_L1,
				     PERF_MEM_LVLNUM_LFB,
				     PERF_MEM_LVLNUM_L2,
				     PERF_MEM_LVLNUM_L3,
				     PERF_MEM_LVLNUM_RAM,
				     PERF_MEM_LVLNUM_RAM,
				     PERF_MEM_LVLNUM_RAM,
				     PERF_MEM_LVLNUM_ANY_CACHE,
				     PERF_MEM_LVLNUM_ANY_CACHE,
				     LEVEL_IO,
				     LEVEL_UNCACHED };
	u64 bits = SOURCE_PART(source, LVL, 14), number = SOURCE_PART(source, LVLNUM, 4);

	if (bits & PERF_MEM_LVL_MISS && !(bits & PERF_MEM_LVL_HIT))
		return PERF_MEM_LVLNUM_NA;
	if (number && number != PERF_MEM_LVLNUM_NA)
		return (u32)number;
	return bits / PERF_MEM_LVL_L1 ? levels[__builtin_ctzll(bits / PERF_MEM_LVL_L1)] :
					PERF_MEM_LVLNUM_NA;
}

void page_size_print(struct output *out, u64 size)
{
	const char *unit = "BKMG";

	for (; size >= KIB && unit[1]; unit++)
		size /= KIB;
	if (size)
		output_printf(out, "%llu%c", size, *unit);
	else
		output_text(out, "N/A");
}
