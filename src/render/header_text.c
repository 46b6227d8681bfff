#include "render/header_text.h"

#include "base/clock.h"

struct section {
	struct output *out;
	const struct header *header;
	struct cursor data;
	const char *title;
};

/* Runs while the section lasts, for as many rounds as the count that comes next in it says. */
#define repeat_counted(section) \
	for (u32 left_ = cursor_u32(&(section)->data); left_ && !(section)->data.overrun; left_--)

static void copy_string(struct section *section, const char *before, const char *after)
{
	output_text(section->out, before);
	output_printable(section->out, cursor_sized_text(&section->data));
	output_text(section->out, after);
}

static void print_string(struct section *section)
{
	output_printf(section->out, "# %s : ", section->title);
	copy_string(section, "", "\n");
}

static void print_title(struct section *section)
{
	output_printf(section->out, "# %s\n", section->title);
}

static void print_cpu_counts(struct section *section)
{
	u32 available = cursor_u32(&section->data), online = cursor_u32(&section->data);

	output_printf(section->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online,
		      available);
}

static void print_memory(struct section *section)
{
	output_printf(section->out, "# total memory : %llu kB\n", cursor_u64(&section->data));
}

static void print_command(struct section *section)
{
	output_text(section->out, "# cmdline : ");
	repeat_counted(section)
		copy_string(section, "", " ");
	output_char(section->out, '\n');
}

static void print_events(struct section *section)
{
	vector_foreach(each, &section->header->events) {
		const struct event *event = *each;

		output_printf(section->out, "# event : name = %s, ", event->name);
		vector_foreach(id, &event->ids)
			output_printf(section->out, "%s %llu",
				      id == event->ids.items ? ", id = {" : ",", *id);
		output_text(section->out, event->ids.count ? " }" : "");
		attr_print(section->out, &event->attr, ", %s = %s");
		output_char(section->out, '\n');
	}
}

static void print_topology(struct section *section)
{
	struct cursor counts = section->header->features[FEATURE_NRCPUS];
	u32 cpus = cursor_u32(&counts);
	AUTO_OUTPUT struct output threads = { 0 };
	struct output *out = section->out;

	repeat_counted(section)
		copy_string(section, "# sibling sockets : ", "\n");
	section->out = &threads;
	repeat_counted(section)
		copy_string(section, "# sibling threads : ", "\n");
	section->out = out;

	struct cursor ids = cursor_part(&section->data, 2ULL * cpus * sizeof(u32));
	bool has_dies = section->data.left >= sizeof(u32) * (cpus + 1ULL);
	if (has_dies)
		repeat_counted(section)
			copy_string(section, "# sibling dies    : ", "\n");
	output_bytes(out, threads.data, threads.length);
	if (ids.overrun)
		output_text(out, "# Core ID and Socket ID information is not available\n");
	for (u32 cpu = 0; ids.left; cpu++) {
		output_printf(out, "# CPU %u: Core ID %d, ", cpu, (s32)cursor_u32(&ids));
		if (has_dies)
			output_printf(out, "Die ID %d, ", (s32)cursor_u32(&section->data));
		output_printf(out, "Socket ID %d\n", (s32)cursor_u32(&ids));
	}
}

static void print_nodes(struct section *section)
{
	repeat_counted(section) {
		u32 node = cursor_u32(&section->data);
		u64 total = cursor_u64(&section->data), unused = cursor_u64(&section->data);

		output_printf(section->out,
			      "# node%u meminfo  : total = %llu kB, free = %llu kB\n# node%u", node,
			      total, unused, node);
		copy_string(section, " cpu list : ", "\n");
	}
}

static void print_pmus(struct section *section)
{
	const char *before = "# pmu mappings: ";

	repeat_counted(section) {
		u32 type = cursor_u32(&section->data);

		copy_string(section, before, "");
		output_printf(section->out, " = %u", type);
		before = ", ";
	}
	output_text(section->out, *before == '#' ? "# pmu mappings: not available\n" : "\n");
}

static void print_groups(struct section *section)
{
	struct event *const *events = section->header->events.items;

	for (size_t i = 0; i < section->header->events.count; i++) {
		const struct event *leader = events[events[i]->leader];

		if (leader->members < 2)
			continue;
		if (events[i] == leader)
			output_printf(section->out, "# group: %s{", leader->group_name ?: "");
		output_printf(section->out, "%s%s", events[i]->name,
			      i + 1 == leader->index + leader->members ? "}\n" : ",");
	}
}

static void print_caches(struct section *section)
{
	cursor_u32(&section->data);
	output_text(section->out, "# CPU cache info:\n");
	repeat_counted(section) {
		u32 level = cursor_u32(&section->data);

		cursor_bytes(&section->data, 3 * sizeof(u32));
		const char *type = cursor_sized_text(&section->data),
			   *size = cursor_sized_text(&section->data);
		AUTO_FREE char *line = format_text("#  L%u %-15s %8s", level, type, size);
		output_printable(section->out, line);
		copy_string(section, " [", "]\n");
	}
}

static void print_times(struct section *section)
{
	u64 first = cursor_u64(&section->data), last = cursor_u64(&section->data);

	output_text(section->out, "# time of first sample : ");
	output_time(section->out, first, 0, false);
	output_text(section->out, "\n# time of last sample : ");
	output_time(section->out, last, 0, false);
	output_printf(section->out, "\n# sample duration : %10.3f ms\n",
		      (double)(last - first) / NS_PER_MS);
}

static void print_memory_node(struct section *section, u64 block_size)
{
	AUTO_OUTPUT struct output ranges = { 0 };
	u64 node = cursor_u64(&section->data), blocks = 0, start = 0, word = 0;
	const char *unit = "BKMGTPE";
	bool inside = false;

	cursor_u64(&section->data);
	u64 bits = cursor_u64(&section->data);
	for (u64 bit = 0; bit <= bits && !section->data.overrun; bit++) {
		if (bit < bits && bit % 64 == 0)
			word = cursor_u64(&section->data);
		bool set = bit < bits && word >> bit % 64 & 1;

		if (set && !inside)
			output_printf(&ranges, "%s%llu", ranges.length ? "," : "", start = bit);
		if (!set && inside && bit - 1 > start)
			output_printf(&ranges, "-%llu", bit - 1);
		blocks += inside = set;
	}
	u64 size = blocks * block_size;
	for (; size >= KIB && unit < strchr(unit, 'E') - 3; unit++)
		size /= KIB;
	output_printf(section->out, "#  %3llu [%llu%c]: %s\n", node, size, *unit,
		      output_string(&ranges));
}

static void print_memory_nodes(struct section *section)
{
	cursor_u64(&section->data);
	u64 block_size = cursor_u64(&section->data), count = cursor_u64(&section->data);

	output_printf(section->out, "# memory nodes (nr %llu, block size 0x%llx):\n", count,
		      block_size);
	for (; count && !section->data.overrun; count--)
		print_memory_node(section, block_size);
}

static void print_clock_rate(struct section *section)
{
	output_printf(section->out, "# clockid frequency: %llu MHz\n",
		      cursor_u64(&section->data) * 1000);
}

static void print_compression(struct section *section)
{
	cursor_u32(&section->data);
	u32 type = cursor_u32(&section->data), level = cursor_u32(&section->data),
	    ratio = cursor_u32(&section->data);

	output_printf(section->out, "# compressed : %s, level = %u, ratio = %u\n",
		      type == 1 ? "Zstd" : "Unknown", level, ratio);
}

static void print_capability_list(struct section *section, struct output *list)
{
	struct output *out = section->out;

	section->out = list;
	repeat_counted(section) {
		copy_string(section, list->length ? ", " : "", "=");
		copy_string(section, "", "");
	}
	section->out = out;
}

static void print_cpu_capabilities(struct section *section)
{
	AUTO_OUTPUT struct output list = { 0 };

	print_capability_list(section, &list);
	output_printf(section->out, "# cpu pmu capabilities: %s\n",
		      list.length ? output_string(&list) : "not available");
}

static void print_pmu_capabilities(struct section *section)
{
	repeat_counted(section) {
		AUTO_OUTPUT struct output list = { 0 };

		print_capability_list(section, &list);
		copy_string(section, "# ", " pmu capabilities: ");
		output_printf(section->out, "%s\n", output_string(&list));
	}
}

static void print_clock(struct section *section)
{
	cursor_u32(&section->data);
	u32 clock = cursor_u32(&section->data);
	u64 wall = cursor_u64(&section->data), own = cursor_u64(&section->data);

	output_printf(section->out,
		      "# clockid: %s (%u)\n# reference time: ", clock_name((clockid_t)clock),
		      clock);
	output_date(section->out, wall, false);
	output_text(section->out, " = ");
	output_time(section->out, wall, 0, false);
	output_text(section->out, " (TOD) = ");
	output_time(section->out, own, 0, true);
	output_printf(section->out, " (%s)\n", clock_name((clockid_t)clock));
}

static void print_hybrid(struct section *section)
{
	output_text(section->out, "# hybrid cpu system:\n");
	repeat_counted(section) {
		copy_string(section, "# ", "");
		copy_string(section, " cpu list : ", "\n");
	}
}

#define FEATURE(feature, ...) [FEATURE_##feature] = { #feature, __VA_ARGS__ }

static const struct {
	const char *name;
	void (*print)(struct section *section);
	const char *title;
	bool only_in_full;
} features[FEATURE_COUNT] = {
	FEATURE(TRACING_DATA, NULL),
	FEATURE(BUILD_ID, NULL),
	FEATURE(HOSTNAME, print_string, "hostname"),
	FEATURE(OSRELEASE, print_string, "os release"),
	FEATURE(VERSION, print_string, "perf version"),
	FEATURE(ARCH, print_string, "arch"),
	FEATURE(NRCPUS, print_cpu_counts),
	FEATURE(CPUDESC, print_string, "cpudesc"),
	FEATURE(CPUID, print_string, "cpuid"),
	FEATURE(TOTAL_MEM, print_memory),
	FEATURE(CMDLINE, print_command),
	FEATURE(EVENT_DESC, print_events),
	FEATURE(CPU_TOPOLOGY, print_topology, .only_in_full = true),
	FEATURE(NUMA_TOPOLOGY, print_nodes, .only_in_full = true),
	FEATURE(BRANCH_STACK, print_title, "contains samples with branch stack"),
	FEATURE(PMU_MAPPINGS, print_pmus),
	FEATURE(GROUP_DESC, print_groups),
	FEATURE(AUXTRACE, print_title, "contains AUX area data (e.g. instruction trace)"),
	FEATURE(STAT, print_title, "contains stat data"),
	FEATURE(CACHE, print_caches, .only_in_full = true),
	FEATURE(SAMPLE_TIME, print_times),
	FEATURE(MEM_TOPOLOGY, print_memory_nodes, .only_in_full = true),
	FEATURE(CLOCKID, print_clock_rate),
	FEATURE(DIR_FORMAT, NULL),
	FEATURE(BPF_PROG_INFO, NULL),
	FEATURE(BPF_BTF, NULL),
	FEATURE(COMPRESSED, print_compression),
	FEATURE(CPU_PMU_CAPS, print_cpu_capabilities),
	FEATURE(CLOCK_DATA, print_clock),
	FEATURE(HYBRID_TOPOLOGY, print_hybrid, .only_in_full = true),
	FEATURE(PMU_CAPS, print_pmu_capabilities),
};

void header_print(struct output *out, const struct header *header, bool in_full)
{
	char date[64];

	output_printf(out, "# ========\n# captured on    : %s",
		      ctime_r(&header->modified, date) ?: "\n");
	output_printf(out,
		      "# header version : 1\n# data offset    : %llu\n# data size      : %llu\n# "
		      "feat offset    : %llu\n",
		      header->data.offset, header->data.size,
		      header->data.offset + header->data.size);
	for (u32 feature = 1; feature < FEATURE_COUNT; feature++) {
		struct section section = { out, header, header->features[feature],
					   features[feature].title };

		if (!header_has(header, feature) || !features[feature].print)
			continue;
		if (features[feature].only_in_full && !in_full)
			output_printf(out, "# %s info available, use -I to display\n",
				      features[feature].name);
		else
			features[feature].print(&section);
	}
	if (!header->pipe) {
		output_text(out, "# missing features: ");
		for (u32 feature = 1; feature < FEATURE_COUNT; feature++)
			if (!header_has(header, feature))
				output_printf(out, "%s ", features[feature].name);
		output_char(out, '\n');
	}
	output_text(out, "# ========\n#\n");
}
