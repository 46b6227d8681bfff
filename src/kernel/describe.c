#include "kernel/describe.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/tracefs.h"
#include "perfdata/writer.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#define TOPOLOGY "%s/devices/system/cpu/cpu%d/topology/%s"

static void set_text(struct header *header, enum feature feature, const char *text)
{
	AUTO_OUTPUT struct output section = { 0 };

	if (!text)
		return;
	feature_add_text(&section, text);
	feature_commit(header, feature, &section);
}

static void add_texts(struct output *section, char *const *texts, size_t count)
{
	output_u32(section, (u32)count);
	for (size_t i = 0; i < count; i++)
		feature_add_text(section, texts[i]);
}

static void add_siblings(struct output *section, const struct host *host, const int_vector *cpus,
			 const char *file)
{
	SCOPED(text_vector_free) text_vector lists = { 0 };

	vector_foreach(cpu, cpus) {
		AUTO_FREE char *list = file_read_value(TOPOLOGY, host->sysfs, *cpu, file);

		if (list && !text_vector_has(&lists, list))
			vector_add(&lists, copy_text(list));
	}
	add_texts(section, lists.items, lists.count);
}

static void describe_cpus(const struct host *host, struct header *header)
{
	SCOPED(free_scoped) int_vector online = { 0 };
	AUTO_OUTPUT struct output section = { 0 };

	host_online_cpus(host, &online);
	int available = MAX((int)sysconf(_SC_NPROCESSORS_CONF),
			    online.count ? *vector_last(&online) + 1 : 1);
	output_u32(&section, (u32)available);
	output_u32(&section, (u32)online.count);
	feature_commit(header, FEATURE_NRCPUS, &section);

	add_siblings(&section, host, &online, "core_siblings_list");
	add_siblings(&section, host, &online, "thread_siblings_list");
	for (int cpu = 0; cpu < available; cpu++) {
		output_u32(&section, (u32)file_read_int(-1, TOPOLOGY, host->sysfs, cpu, "core_id"));
		output_u32(&section, (u32)file_read_int(-1, TOPOLOGY, host->sysfs, cpu,
							"physical_package_id"));
	}
	if (file_read_int(-1, TOPOLOGY, host->sysfs, 0, "die_id") >= 0) {
		add_siblings(&section, host, &online, "die_cpus_list");
		for (int cpu = 0; cpu < available; cpu++)
			output_u32(&section,
				   (u32)file_read_int(-1, TOPOLOGY, host->sysfs, cpu, "die_id"));
	}
	feature_commit(header, FEATURE_CPU_TOPOLOGY, &section);
}

static u64 node_memory(const char *meminfo, const char *field)
{
	const char *at = meminfo ? strstr(meminfo, field) : NULL;

	return at ? strtoull(at + strlen(field), NULL, 10) : 0;
}

static void describe_nodes(const struct host *host, struct header *header)
{
	SCOPED(free_scoped) int_vector nodes = { 0 };
	AUTO_OUTPUT struct output section = { 0 };

	host_nodes(host, &nodes);
	output_u32(&section, (u32)nodes.count);
	vector_foreach(node, &nodes) {
		AUTO_FREE char *meminfo = file_read_value("%s/devices/system/node/node%d/meminfo",
							  host->sysfs, *node);
		AUTO_FREE char *cpus = file_read_value("%s/devices/system/node/node%d/cpulist",
						       host->sysfs, *node);

		output_u32(&section, (u32)*node);
		output_u64(&section, node_memory(meminfo, "MemTotal:"));
		output_u64(&section, node_memory(meminfo, "MemFree:"));
		feature_add_text(&section, cpus ?: "");
	}
	if (nodes.count)
		feature_commit(header, FEATURE_NUMA_TOPOLOGY, &section);
}

void describe_host(const struct host *host, const pmu_vector *pmus, char *const *argv,
		   struct header *header)
{
	AUTO_FREE char *model = host_cpu_field(host, "model name");
	AUTO_FREE char *cpu_id = host_cpu_id(host, 0);
	AUTO_OUTPUT struct output section = { 0 };
	struct utsname system = { 0 };
	struct sysinfo memory = { 0 };
	size_t argc = 0;

	uname(&system);
	set_text(header, FEATURE_HOSTNAME, system.nodename);
	set_text(header, FEATURE_OSRELEASE, system.release);
	set_text(header, FEATURE_VERSION, "sear " SEAR_VERSION);
	set_text(header, FEATURE_ARCH, system.machine);
	set_text(header, FEATURE_CPUDESC, model);
	set_text(header, FEATURE_CPUID, cpu_id);
	describe_cpus(host, header);
	describe_nodes(host, header);

	sysinfo(&memory);
	output_u64(&section, (u64)memory.totalram * memory.mem_unit / KIB);
	feature_commit(header, FEATURE_TOTAL_MEM, &section);

	while (argv[argc])
		argc++;
	add_texts(&section, argv, argc);
	feature_commit(header, FEATURE_CMDLINE, &section);

	output_u32(&section, (u32)pmus->count);
	vector_foreach(pmu, pmus) {
		output_u32(&section, pmu->type);
		feature_add_text(&section, pmu->name);
	}
	feature_commit(header, FEATURE_PMU_MAPPINGS, &section);
}

void describe_clock(clockid_t clock, struct header *header)
{
	AUTO_OUTPUT struct output section = { 0 };
	struct timespec resolution = { 0 };

	clock_getres(clock, &resolution);
	output_u64(&section, timespec_ns(resolution));
	feature_commit(header, FEATURE_CLOCKID, &section);

	output_u32(&section, 1); /* version */
	output_u32(&section, (u32)clock);
	output_u64(&section, clock_ns(CLOCK_REALTIME));
	output_u64(&section, clock_ns(clock));
	feature_commit(header, FEATURE_CLOCK_DATA, &section);
}

void describe_tracepoints(const char *tracefs, const selector_vector *selectors,
			  struct header *header)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	AUTO_OUTPUT struct output section = { 0 };

	vector_foreach(selector, selectors)
		if (selector->tracepoint && !text_vector_has(&names, selector->tracepoint))
			vector_add(&names, copy_text(selector->tracepoint));
	if (!names.count)
		return;
	tracefs_describe(tracefs, &names, &section);
	feature_commit(header, FEATURE_TRACING_DATA, &section);
}
