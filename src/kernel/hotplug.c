#include "kernel/hotplug.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#define OFFLINE BIT(63)

/* The file has a column for every possible CPU, and no CPU comes online without such work. */
static void add_soft_interrupts(const struct host *host, cpu_census *census)
{
	AUTO_FREE char *text = file_read_value("%s/softirqs", host->procfs);
	SCOPED(text_vector_free) text_vector words = { 0 };
	SCOPED(free_scoped) int_vector columns = { 0 };
	size_t column = 0;

	text_split(text ?: "", " \n", &words);
	vector_foreach(word, &words) {
		u64 number;

		if (text_starts(*word, "CPU") && text_to_u64(*word + strlen("CPU"), 10, &number) &&
		    number < MAX_CPUS) {
			vector_add(&columns, (int)number);
			while (census->count <= number)
				vector_add(census, OFFLINE);
		} else if (columns.count && text_to_u64(*word, 10, &number)) {
			census->items[columns.items[column++ % columns.count]] += number;
		}
	}
}

void cpu_census_take(const struct host *host, cpu_census *census)
{
	SCOPED(free_scoped) int_vector cpus = { 0 };

	add_soft_interrupts(host, census);
	/* A container's list of online CPUs may leave out some that are at work. */
	for (size_t cpu = 0; cpu < census->count; cpu++)
		if (file_read_int(1, "%s/devices/system/cpu/cpu%zu/online", host->sysfs, cpu))
			census->items[cpu] = OFFLINE;
	host_online_cpus(host, &cpus);
	vector_foreach(cpu, &cpus) {
		AUTO_FREE char *path =
			format_text("%s/devices/system/cpu/cpu%d/topology", host->sysfs, *cpu);
		struct stat status;

		while (census->count <= (size_t)*cpu)
			vector_add(census, OFFLINE);
		*vector_at(census, *cpu) = stat(path, &status) ? 0 : status.st_ino & ~OFFLINE;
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
		u64 first = cpu < before->count ? before->items[cpu] : OFFLINE;
		bool is_online = !(now.items[cpu] & OFFLINE);

		if (now.items[cpu] != first &&
		    (first & OFFLINE ? !chosen :
				       is_online && target->whole_cpus && has_cpu(target, cpu)))
			output_printf(&list, "%s%zu", list.length ? "," : "", cpu);
	}
	return list.length ?
		       format_text("Warning: CPU %s came online during the run, and what it did "
				   "from then on is missing. Run again while the CPUs stay online.",
				   output_string(&list)) :
		       NULL;
}
