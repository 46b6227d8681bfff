#include "kernel/hotplug.h"

#include "base/file.h"
#include "base/output.h"

void cpu_census_take(const struct host *host, cpu_census *census)
{
	SCOPED(free_scoped) int_vector cpus = { 0 };

	host_online_cpus(host, &cpus);
	vector_foreach(cpu, &cpus) {
		AUTO_FREE char *path =
			format_text("%s/devices/system/cpu/cpu%d/topology", host->sysfs, *cpu);
		struct stat status;

		while (census->count < (size_t)*cpu)
			vector_add(census, 0);
		vector_add(census, stat(path, &status) ? 1 : status.st_ino);
	}
}

static bool has_cpu(const struct target *target, size_t number)
{
	vector_foreach(cpu, &target->cpus)
		if ((size_t)*cpu == number)
			return true;
	return false;
}

char *cpu_census_check(const struct host *host, const cpu_census *before,
		       const struct target *target, bool chosen)
{
	SCOPED(free_scoped) cpu_census now = { 0 };
	AUTO_OUTPUT struct output list = { 0 };

	if (!target->cpus.count || *target->cpus.items < 0)
		return NULL;
	cpu_census_take(host, &now);
	for (size_t cpu = 0; cpu < now.count; cpu++) {
		u64 first = cpu < before->count ? before->items[cpu] : 0;

		if (now.items[cpu] && now.items[cpu] != first &&
		    (first ? target->whole_cpus && has_cpu(target, cpu) : !chosen))
			output_printf(&list, "%s%zu", list.length ? "," : "", cpu);
	}
	return list.length ?
		       format_text("Warning: CPU %s came online during the run, and what it did "
				   "from then on is missing. Run again while the CPUs stay online.",
				   output_string(&list)) :
		       NULL;
}
