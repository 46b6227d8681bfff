#include "perfdata/attr.h"

#include <linux/hw_breakpoint.h>
#include <stdio.h>

#define RULE_WIDTH 60
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config

const struct generic_event generic_events[] = {
	{ HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles",
	  "CPU cycles, at the clock rate of the moment" },
	{ HARDWARE(INSTRUCTIONS), "instructions", NULL, "Instructions retired" },
	{ HARDWARE(CACHE_REFERENCES), "cache-references", NULL,
	  "Accesses, usually to the last cache level" },
	{ HARDWARE(CACHE_MISSES), "cache-misses", NULL, "Misses, usually in the last cache level" },
	{ HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "Branches retired" },
	{ HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "Branches that were predicted wrongly" },
	{ HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "Cycles of the bus clock" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
	  "Cycles in which nothing was issued" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
	  "Cycles in which nothing was retired" },
	{ HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "CPU cycles at the nominal clock rate" },
	{ SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "Time by the CPU's timer" },
	{ SOFTWARE(TASK_CLOCK), "task-clock", NULL, "Time that the task ran" },
	{ SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "Page faults of all kinds" },
	{ SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "Switches away from the task" },
	{ SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations",
	  "Moves of the task to another CPU" },
	{ SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "Page faults served from memory" },
	{ SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "Page faults that waited for a disk" },
	{ SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL,
	  "Unaligned accesses that the kernel fixed up" },
	{ SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL,
	  "Instructions that the kernel emulated" },
	{ SOFTWARE(DUMMY), "dummy", NULL, "Counts nothing; it carries task and mapping records" },
	{ SOFTWARE(BPF_OUTPUT), "bpf-output", NULL, "Samples that a BPF program writes" },
	{ SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL,
	  "Switches to a task of another cgroup" },
	{ 0 },
};

const char *const cache_names[PERF_COUNT_HW_CACHE_MAX][CACHE_SPELLINGS] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};

/* The plural comes second. */
const char *const cache_operation_names[PERF_COUNT_HW_CACHE_OP_MAX][CACHE_SPELLINGS] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};

const char *const cache_result_names[PERF_COUNT_HW_CACHE_RESULT_MAX][CACHE_SPELLINGS] = {
	{ "refs", "Reference", "ops", "access" },
	{ "misses", "miss" },
};

bool cache_has_operation(u32 cache, u32 operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static void add_cache_name(struct output *name, u64 config)
{
	u8 cache = (u8)config, operation = (u8)(config >> 8), result = (u8)(config >> 16);

	if (cache >= PERF_COUNT_HW_CACHE_MAX || operation >= PERF_COUNT_HW_CACHE_OP_MAX ||
	    result >= PERF_COUNT_HW_CACHE_RESULT_MAX)
		output_text(name, "invalid-cache");
	else
		output_printf(name, "%s-%s%s", cache_names[cache][0],
			      cache_operation_names[operation][!result], result ? "-misses" : "");
}

static void add_base_name(struct output *name, const struct perf_event_attr *attr)
{
	/* On a hybrid CPU the upper half of a hardware event's config names the PMU. */
	u64 config = attr->type == PERF_TYPE_HARDWARE ? (u32)attr->config : attr->config;

	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (event->type == attr->type && event->config == config) {
			output_text(name, event->name);
			return;
		}
	}
	if (attr->type == PERF_TYPE_HW_CACHE)
		add_cache_name(name, config);
	else if (attr->type == PERF_TYPE_RAW)
		output_printf(name, "raw 0x%llx", config);
	else if (attr->type == PERF_TYPE_TRACEPOINT)
		output_printf(name, "tracepoint %llu", config);
	else if (attr->type == PERF_TYPE_BREAKPOINT)
		output_printf(name, "mem:0x%llx:%s%s%s", attr->bp_addr,
			      attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
			      attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
			      attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
	else
		output_printf(name, "type %u config 0x%llx", attr->type, config);
}

static void add_modifiers(struct output *name, const struct perf_event_attr *attr)
{
	bool by_level = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	size_t bare = name->length;

	output_char(name, ':');
	if (by_level)
		output_printf(name, "%s%s%s", attr->exclude_kernel ? "" : "k",
			      attr->exclude_user ? "" : "u", attr->exclude_hv ? "" : "h");
	output_repeat(name, 'p', (int)attr->precise_ip);
	if (attr->exclude_host || attr->exclude_guest == (by_level || attr->precise_ip))
		output_printf(name, "%s%s", attr->exclude_host ? "" : "H",
			      attr->exclude_guest ? "" : "G");
	if (name->length == bare + 1)
		name->length = bare;
}

char *attr_name(const struct perf_event_attr *attr, bool modifiers)
{
	struct output name = { 0 };

	add_base_name(&name, attr);
	if (modifiers && attr->type != PERF_TYPE_TRACEPOINT)
		add_modifiers(&name, attr);
	output_string(&name);
	return name.data;
}

/* The other byte order fills bit fields from the other end of each byte. */
static void swap_flags(struct perf_event_attr *attr)
{
	u8 *flags = (u8 *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(u64);

	for (size_t i = 0; i < sizeof(u64); i++) {
		u8 mirrored = 0;

		for (int bit = 0; bit < 8; bit++)
			mirrored |= (u8)((flags[i] >> bit & 1) << (7 - bit));
		flags[i] = mirrored;
	}
	/* The one field of two bits has been mirrored with the rest. */
	if (attr->precise_ip == 1 || attr->precise_ip == 2)
		attr->precise_ip = attr->precise_ip == 1 ? 2 : 1;
}

/* The flag is bit 38 of the attr, counted from the high end of a byte on a big-endian machine. */
bool attr_defers_chains(const struct perf_event_attr *attr)
{
	const u8 *flags = (const u8 *)&attr->read_format + sizeof(u64);

	return flags[4] & (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 0x02 : 0x40);
}

void attr_decode(struct cursor *cursor, size_t size, struct perf_event_attr *attr)
{
	static const char widths[] = "448888f448888448422448";
	const void *bytes = cursor_bytes(cursor, size);
	u8 *field = (u8 *)attr;

	memset(attr, 0, sizeof(*attr));
	if (bytes)
		memcpy(attr, bytes, MIN(size, PERF_ATTR_SIZE_VER7));
	if (!cursor->swap)
		return;
	for (const char *width = widths; field < (u8 *)attr + PERF_ATTR_SIZE_VER7; width++) {
		bool flags = field == (u8 *)&attr->read_format + sizeof(u64);
		size_t length = flags ? sizeof(u64) : (size_t)(*width - '0');

		for (size_t i = 0; !flags && i < length / 2; i++) {
			u8 byte = field[i];

			field[i] = field[length - 1 - i];
			field[length - 1 - i] = byte;
		}
		field += length;
	}
	swap_flags(attr);
}

struct listing {
	struct output *out;
	const char *format;
};

static void list_text(const struct listing *listing, const char *name, const char *value)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	output_printf(listing->out, listing->format, name, value);
#pragma GCC diagnostic pop
}

static void list_number(const struct listing *listing, const char *name, u64 value, bool hex)
{
	char text[24];

	snprintf(text, sizeof(text), hex ? "%#llx" : "%llu", value);
	if (value)
		list_text(listing, name, text);
}

static void list_bits(const struct listing *listing, const char *name, u64 value,
		      const char *bit_names)
{
	AUTO_OUTPUT struct output text = { 0 };

	for (; *bit_names; value >>= 1) {
		size_t length = strcspn(bit_names, " ");

		if (value & 1)
			output_printf(&text, "%s%.*s", text.length ? "|" : "", (int)length,
				      bit_names);
		bit_names += length + (bit_names[length] == ' ');
	}
	if (text.length)
		list_text(listing, name, output_string(&text));
}

#define DECIMAL(field) list_number(listing, #field, (u64)attr->field, false)
#define HEX(field) list_number(listing, #field, attr->field, true)

static void list_flags(const struct listing *listing, const struct perf_event_attr *attr)
{
	DECIMAL(disabled), DECIMAL(inherit), DECIMAL(pinned), DECIMAL(exclusive);
	DECIMAL(exclude_user), DECIMAL(exclude_kernel), DECIMAL(exclude_hv), DECIMAL(exclude_idle);
	DECIMAL(mmap), DECIMAL(comm), DECIMAL(freq), DECIMAL(inherit_stat), DECIMAL(enable_on_exec);
	DECIMAL(task), DECIMAL(watermark), DECIMAL(precise_ip), DECIMAL(mmap_data);
	DECIMAL(sample_id_all), DECIMAL(exclude_host), DECIMAL(exclude_guest);
	DECIMAL(exclude_callchain_kernel), DECIMAL(exclude_callchain_user), DECIMAL(mmap2);
	DECIMAL(comm_exec), DECIMAL(use_clockid), DECIMAL(context_switch), DECIMAL(write_backward);
	DECIMAL(namespaces), DECIMAL(ksymbol), DECIMAL(bpf_event), DECIMAL(aux_output);
	DECIMAL(cgroup), DECIMAL(text_poke), DECIMAL(build_id), DECIMAL(inherit_thread);
	DECIMAL(remove_on_exec), DECIMAL(sigtrap);
}

void attr_print(struct output *out, const struct perf_event_attr *attr, const char *format)
{
	const struct listing *listing = &(struct listing){ out, format };

	DECIMAL(type), DECIMAL(size), HEX(config);
	list_number(listing, "{ sample_period, sample_freq }", attr->sample_period, false);
	list_bits(
		listing, "sample_type", attr->sample_type,
		"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK "
		"REGS_USER "
		"STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "
		"DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT");
	list_bits(listing, "read_format", attr->read_format,
		  "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST");
	list_flags(listing, attr);
	list_number(listing, "{ wakeup_events, wakeup_watermark }", attr->wakeup_events, false);
	DECIMAL(bp_type);
	list_number(listing, "{ bp_addr, config1 }", attr->config1, true);
	list_number(listing, "{ bp_len, config2 }", attr->config2, true);
	list_bits(listing, "branch_sample_type", attr->branch_sample_type,
		  "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND "
		  "CALL_STACK "
		  "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS");
	HEX(sample_regs_user), DECIMAL(sample_stack_user), DECIMAL(clockid), HEX(sample_regs_intr);
	DECIMAL(aux_watermark), DECIMAL(sample_max_stack), DECIMAL(aux_sample_size),
		DECIMAL(sig_data);
}

void attr_show(struct notices *notices, const struct perf_event_attr *attr)
{
	AUTO_OUTPUT struct output out = { 0 };

	output_repeat(&out, '-', RULE_WIDTH);
	output_text(&out, "\nperf_event_attr:\n");
	attr_print(&out, attr, "  %-32s %s\n");
	output_repeat(&out, '-', RULE_WIDTH);
	notice(notices, "%s", output_string(&out));
}
