#include "render/data_source.h"

#include <linux/perf_event.h>

#define PART(source, name, bits) ((source) >> PERF_MEM_##name##_SHIFT & (BIT(bits) - 1))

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

static void print_level(struct output *out, u64 source)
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
	u64 bits = PART(source, LVL, 14), number = PART(source, LVLNUM, 4),
	    distance = PART(source, HOPS, 3);
	size_t start = out->length;

	output_text(out, PART(source, REMOTE, 1) ? "Remote " : "");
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

void data_source_print(struct output *out, u64 source)
{
	static const char *const snoops[] = { "N/A",  "None", "Hit",  "Miss",
					      "HitM", "Fwd",  "Peer", NULL };
	static const char *const tlbs[] = { "N/A", "", "", "L1", "L2", "Walker", "Fault", NULL };
	u64 tlb = PART(source, TLB, 7), lock = PART(source, LOCK, 2),
	    blocked = PART(source, BLK, 3);

	output_printf(out, "|OP %s|LVL ", operation_name(PART(source, OP, 5)));
	print_level(out, source);
	output_text(out, "|SNP ");
	size_t start = out->length;
	print_bits(out, start, PART(source, SNOOP, 5) | PART(source, SNOOPX, 2) << 5, snoops);
	print_outcome(out, start, false, false);
	output_text(out, "|TLB ");
	start = out->length;
	print_bits(out, start, tlb, tlbs);
	print_outcome(out, start, tlb & PERF_MEM_TLB_HIT, tlb & PERF_MEM_TLB_MISS);
	output_printf(out, "|LCK %s|BLK ", lock & PERF_MEM_LOCK_NA ? "N/A" : lock ? "Yes" : "No");
	if (!blocked || blocked & PERF_MEM_BLK_NA)
		output_text(out, " N/A");
	else
		output_printf(out, "%s%s", blocked & PERF_MEM_BLK_DATA ? " Data" : "",
			      blocked & PERF_MEM_BLK_ADDR ? " Addr" : "");
}
