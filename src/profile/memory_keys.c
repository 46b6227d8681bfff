/* The sort keys for the data that a sample touched, and the breakdowns of a row by data source. */
#include "base/text.h"
#include "perfdata/data_source.h"
#include "profile/key_parts.h"

#define DETAIL(field) it->context->detail.field

/* As in perf, the highest comes first. */
NUMBER_KEY(weight, -DETAIL(weight))
NUMBER_KEY(latency, -DETAIL(instruction_latency))
NUMBER_KEY(stage, -DETAIL(third_weight))
NUMBER_KEY(physical, DETAIL(physical_address))
NUMBER_KEY(data_page_size, DETAIL(data_page_size))
NUMBER_KEY(code_page_size, DETAIL(code_page_size))
NUMBER_KEY(transaction, DETAIL(transaction))

#define WEIGHT_TEXTS(key, field)                                                               \
	KEY_TEXT(local_##key)                                                                  \
	{                                                                                      \
		output_printf(out, "%llu", (u64)subject->context->detail.field);               \
	}                                                                                      \
	KEY_TEXT(key)                                                                          \
	{                                                                                      \
		output_printf(out, "%llu", subject->context->detail.field * subject->samples); \
	}

WEIGHT_TEXTS(weight, weight)
WEIGHT_TEXTS(latency, instruction_latency)
WEIGHT_TEXTS(stage, third_weight)

#define SOURCE_KEY(key, mask)                                                       \
	NUMBER_KEY(key, DETAIL(data_source) & (mask))                               \
	KEY_TEXT(key)                                                               \
	{                                                                           \
		data_source_print_##key(out, subject->context->detail.data_source); \
	}

SOURCE_KEY(level, SOURCE_MASK(LVL, 14) | SOURCE_MASK(LVLNUM, 4) | SOURCE_MASK(REMOTE, 1) |
			  SOURCE_MASK(HOPS, 3))
SOURCE_KEY(snoop, SOURCE_MASK(SNOOP, 5) | SOURCE_MASK(SNOOPX, 2))
SOURCE_KEY(tlb, SOURCE_MASK(TLB, 7))
SOURCE_KEY(lock, SOURCE_MASK(LOCK, 2))
SOURCE_KEY(block, SOURCE_MASK(BLK, 3))

static const struct location *data_location(const struct subject *subject)
{
	return subject->context->other->location;
}

/* A binary's data is the same place in every process. Plain memory is not. */
static u64 place_identity(const struct subject *subject, u64 unit)
{
	const struct location *location = data_location(subject);

	if (location && location->dso->kind != BINARY_MEMORY)
		return hash_pair(KEY(location->dso), location->address / unit);
	return hash_pair(subject->context->other->cpumode == PERF_RECORD_MISC_KERNEL ?
				 0 :
				 (u32)subject->context->pid,
			 subject->context->detail.address / unit);
}

/* The name of the variable, or else the address; rounded down to a unit. */
static void print_place(struct output *out, const struct subject *subject, u64 unit)
{
	const struct frame *data = subject->context->other;
	u64 address = subject->context->detail.address, into = address % unit;

	output_printf(out, "[%c] ", data->cpumode == PERF_RECORD_MISC_KERNEL ? 'k' : '.');
	if (data->name && data->location->offset >= into)
		output_printf(out, "%s+0x%llx", data->name, data->location->offset - into);
	else
		output_printf(out, "%#.16llx", address - into);
}

#define PLACE_KEY(key, unit)                                                       \
	static u64 key##_identity(const struct subject *subject)                   \
	{                                                                          \
		return place_identity(subject, unit);                              \
	}                                                                          \
	static int key##_compare(const struct subject *a, const struct subject *b) \
	{                                                                          \
		return COMPARE(a->context->detail.address / (unit),                \
			       b->context->detail.address / (unit));               \
	}                                                                          \
	KEY_TEXT(key)                                                              \
	{                                                                          \
		print_place(out, subject, unit);                                   \
	}

PLACE_KEY(data, 1)
PLACE_KEY(cache_line, CACHE_LINE)
PLACE_KEY(page, 4096)
TEXT_KEY(data_object, data_location(it) ? data_location(it)->dso->name : NULL, "[unknown]")

/* Where it is not known how far into its function an address lies, this is 0 for all. */
static u64 offset_of(const struct subject *subject)
{
	return subject->frame->location ? subject->frame->location->offset : 0;
}

static u64 code_address_identity(const struct subject *it)
{
	return hash_pair(it->frame->function, offset_of(it));
}

KEY_TEXT(code_address)
{
	const struct location *location = subject->frame->location;

	frame_print_symbol(out, subject->frame);
	if (subject->frame->name && location && location->symbol && !location->symbol->end)
		output_text(out, "+?");
	else if (subject->frame->name && location)
		output_printf(out, "+0x%llx", location->offset);
}

static int code_compare(const struct subject *a, const struct subject *b)
{
	return frames_compare(a->frame, b->frame) ?: COMPARE(offset_of(a), offset_of(b));
}

KEY_TEXT(physical)
{
	output_printf(out, "[%c] %#.16llx",
		      subject->context->other->cpumode == PERF_RECORD_MISC_KERNEL ? 'k' : '.',
		      subject->context->detail.physical_address);
}

KEY_TEXT(data_page_size)
{
	page_size_print(out, subject->context->detail.data_page_size);
}

KEY_TEXT(code_page_size)
{
	page_size_print(out, subject->context->detail.code_page_size);
}

KEY_TEXT(transaction)
{
	static const char *const names[] = { "EL ",    "TX ",  "SYNC ",	     "ASYNC ",
					     "RETRY ", "CON ", "CAP-WRITE ", "CAP-READ " };
	u64 flags = subject->context->detail.transaction;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		output_text(out, flags & BIT(i) ? names[i] : "");
	if (flags >> 32)
		output_printf(out, ":%llx", flags >> 32);
}

#define DATA (NEED_DATA_ADDRESSES | NEED_THREADS)

const struct sort_key memory_keys[] = {
	{ "symbol_iaddr", "Code Symbol", code_address_identity, code_compare, code_address_text,
	  .of_frame = true },
	{ "local_weight", "Local Weight", weight_identity, weight_compare, local_weight_text,
	  NEED_WEIGHTS, .least_width = 12 },
	{ "weight", "Weight", KEY_FUNCTIONS(weight), NEED_WEIGHTS, .least_width = 12 },
	{ "local_ins_lat", "Local INSTR Latency", latency_identity, latency_compare,
	  local_latency_text, NEED_WEIGHTS, .least_width = 13 },
	{ "ins_lat", "INSTR Latency", KEY_FUNCTIONS(latency), NEED_WEIGHTS, .least_width = 13 },
	{ "local_p_stage_cyc", "Local Pipeline Stage Cycle", stage_identity, stage_compare,
	  local_stage_text, NEED_WEIGHTS },
	{ "p_stage_cyc", "Pipeline Stage Cycle", KEY_FUNCTIONS(stage), NEED_WEIGHTS },
	{ "mem", "Memory access", KEY_FUNCTIONS(level), NEED_DATA_SOURCES, .least_width = 24 },
	{ "snoop", "Snoop", KEY_FUNCTIONS(snoop), NEED_DATA_SOURCES, .least_width = 12 },
	{ "tlb", "TLB access", KEY_FUNCTIONS(tlb), NEED_DATA_SOURCES, .least_width = 22 },
	{ "locked", "Locked", KEY_FUNCTIONS(lock), NEED_DATA_SOURCES },
	{ "blocked", "Blocked", KEY_FUNCTIONS(block), NEED_DATA_SOURCES, .least_width = 10 },
	{ "symbol_daddr", "Data Symbol", KEY_FUNCTIONS(data), DATA },
	{ "dso_daddr", "Data Object", KEY_FUNCTIONS(data_object), DATA, .least_width = 16 },
	{ "dcacheline", "Data Cacheline", KEY_FUNCTIONS(cache_line), DATA },
	{ "data_page", "Data Page", KEY_FUNCTIONS(page), DATA },
	{ "data_page_size", "Data Page Size", KEY_FUNCTIONS(data_page_size), NEED_PAGES,
	  .least_width = 22 },
	{ "code_page_size", "Code Page Size", KEY_FUNCTIONS(code_page_size), NEED_PAGES,
	  .least_width = 22 },
	{ "phys_daddr", "Data Physical Address", KEY_FUNCTIONS(physical), NEED_PAGES | DATA },
	{ "transaction", "Transaction", KEY_FUNCTIONS(transaction), NEED_PAGES, .least_width = 27 },
	{ "symoff", "Symbol Offset", code_address_identity, code_compare, code_address_text,
	  .of_frame = true, .ragged = true },
	{ 0 },
};

const struct sort_key *const instruction_key = memory_keys;

static u32 classify_operation(u64 source)
{
	u64 bits = SOURCE_PART(source, OP, 5);

	if (bits & PERF_MEM_OP_PFETCH)
		return 3;
	if (bits & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE))
		return !(bits & PERF_MEM_OP_STORE) ? 0 : bits & PERF_MEM_OP_LOAD ? 2 : 1;
	return bits & PERF_MEM_OP_EXEC ? 4 : 5;
}

static u32 classify_cache(u64 source)
{
	u32 level = data_source_level(source);

	return level >= PERF_MEM_LVLNUM_L1 && level <= PERF_MEM_LVLNUM_L4 ? level - 1 :
	       level == PERF_MEM_LVLNUM_LFB				  ? 4 :
	       level == LEVEL_L2_BUFFER					  ? 5 :
									    6;
}

static u32 classify_memory(u64 source)
{
	static const u32 levels[] = { PERF_MEM_LVLNUM_RAM, LEVEL_MEMORY_SIDE_CACHE, LEVEL_UNCACHED,
				      LEVEL_CXL,	   PERF_MEM_LVLNUM_PMEM,    LEVEL_IO };
	u32 part = 0;

	while (part < ARRAY_SIZE(levels) && levels[part] != data_source_level(source))
		part++;
	return part;
}

static u32 classify_snoop(u64 source)
{
	u64 bits = SOURCE_PART(source, SNOOP, 5);

	return bits & PERF_MEM_SNOOP_HITM ? 1 :
	       bits & PERF_MEM_SNOOP_HIT  ? 0 :
	       bits & PERF_MEM_SNOOP_MISS ? 2 :
					    3;
}

static u32 classify_tlb(u64 source)
{
	u64 bits = SOURCE_PART(source, TLB, 7), levels = bits & (PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2);

	if (bits & PERF_MEM_TLB_HIT)
		return levels == PERF_MEM_TLB_L1 ? 0 : levels == PERF_MEM_TLB_L2 ? 1 : 2;
	return bits & PERF_MEM_TLB_MISS ? 3 : 4;
}

const struct measure breakdowns[BREAKDOWN_COUNT + 1] = {
	{ "op", "Mem Op", .needs = NEED_DATA_SOURCES, .classify = classify_operation,
	  .parts = { "Load", "Store", "Ld+St", "Pfetch", "Exec", "Other" } },
	{ "cache", "Cache", .needs = NEED_DATA_SOURCES, .classify = classify_cache,
	  .parts = { "L1", "L2", "L3", "L4", "L1-buf", "L2-buf", "Other" } },
	{ "memory", "Memory", .needs = NEED_DATA_SOURCES, .classify = classify_memory,
	  .parts = { "RAM", "MSC", "Uncach", "CXL", "PMEM", "IO", "Other" } },
	{ "snoop", "Snoop", .needs = NEED_DATA_SOURCES, .classify = classify_snoop,
	  .parts = { "Hit", "HitM", "Miss", "Other" } },
	{ "dtlb", "D-TLB", .needs = NEED_DATA_SOURCES, .classify = classify_tlb,
	  .parts = { "L1-Hit", "L2-Hit", "L?-Hit", "Miss", "Other" } },
};
