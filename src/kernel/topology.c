#include "kernel/topology.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/writer.h"

/* What Linux reports for a CPU that is in no cluster, besides -1. */
#define NO_CLUSTER 65535

static struct cpu_place *place_of(topology *places, int cpu)
{
	while (places->count <= (size_t)cpu)
		vector_add(places, (struct cpu_place){ 0 });
	return &places->items[cpu];
}

static int read_id(const char *directory, const char *name)
{
	int id = file_read_int(0, "%s/topology/%s", directory, name);

	return id < 0 || id == NO_CLUSTER ? 0 : id;
}

/* As in perf, a cache is known by the lowest CPU that shares it. */
static void read_cache(const char *directory, int wanted, struct cpu_place *place)
{
	place->cache_level = place->cache_id = -1;
	for (int index = 0, level;
	     (level = file_read_int(0, "%s/cache/index%d/level", directory, index)); index++) {
		AUTO_FREE char *sharers =
			file_read_value("%s/cache/index%d/shared_cpu_list", directory, index);

		if (sharers && (wanted ? level == wanted : level > place->cache_level)) {
			place->cache_level = level;
			place->cache_id = (int)strtol(sharers, NULL, 10);
		}
	}
}

static void set_node(topology *places, const char *list, int node)
{
	SCOPED(free_scoped) int_vector cpus = { 0 };

	text_to_ranges(list ?: "", MAX_CPUS, &cpus);
	vector_foreach(cpu, &cpus)
		place_of(places, *cpu)->node = node;
}

void topology_from_host(const struct host *host, int cache_level, topology *places)
{
	SCOPED(free_scoped) int_vector cpus = { 0 }, nodes = { 0 };

	host_online_cpus(host, &cpus);
	vector_foreach(cpu, &cpus) {
		AUTO_FREE char *directory =
			format_text("%s/devices/system/cpu/cpu%d", host->sysfs, *cpu);
		struct cpu_place *place = place_of(places, *cpu);

		place->socket = read_id(directory, "physical_package_id");
		place->die = read_id(directory, "die_id");
		place->cluster = read_id(directory, "cluster_id");
		place->core = read_id(directory, "core_id");
		read_cache(directory, cache_level, place);
	}
	host_nodes(host, &nodes);
	vector_foreach(node, &nodes) {
		AUTO_FREE char *list = file_read_value("%s/devices/system/node/node%d/cpulist",
						       host->sysfs, *node);

		set_node(places, list, *node);
	}
}

static void skip_texts(struct cursor *cursor)
{
	for (u32 count = cursor_u32(cursor); count && !cursor->overrun; count--)
		cursor_sized_text(cursor);
}

static int take_id(struct cursor *cursor)
{
	s32 id = (s32)cursor_u32(cursor);

	return MAX(id, 0);
}

static void take_caches(struct cursor caches, int wanted, topology *places)
{
	vector_foreach(place, places)
		place->cache_level = place->cache_id = -1;
	cursor_u32(&caches);
	for (u32 count = cursor_u32(&caches); count && !caches.overrun; count--) {
		SCOPED(free_scoped) int_vector cpus = { 0 };
		int level = take_id(&caches);

		cursor_bytes(&caches, 3 * sizeof(u32));
		cursor_sized_text(&caches);
		cursor_sized_text(&caches);
		text_to_ranges(cursor_sized_text(&caches), MAX_CPUS, &cpus);
		vector_foreach(cpu, &cpus) {
			struct cpu_place *place = place_of(places, *cpu);

			if (wanted ? level == wanted : level > place->cache_level) {
				place->cache_level = level;
				place->cache_id = *cpus.items;
			}
		}
	}
}

void topology_from_header(const struct header *header, int cache_level, topology *places)
{
	struct cursor counts = header->features[FEATURE_NRCPUS],
		      cpus = header->features[FEATURE_CPU_TOPOLOGY];
	struct cursor nodes = header->features[FEATURE_NUMA_TOPOLOGY];
	u32 count = cursor_u32(&counts);

	skip_texts(&cpus);
	skip_texts(&cpus);
	for (u32 cpu = 0; cpu < MIN(count, MAX_CPUS) && cpus.left; cpu++) {
		place_of(places, (int)cpu)->core = take_id(&cpus);
		place_of(places, (int)cpu)->socket = take_id(&cpus);
	}
	skip_texts(&cpus);
	vector_foreach(place, places)
		place->die = take_id(&cpus);
	for (count = cursor_u32(&nodes); count && !nodes.overrun; count--) {
		int node = take_id(&nodes);

		cursor_bytes(&nodes, 2 * sizeof(u64));
		set_node(places, cursor_sized_text(&nodes), node);
	}
	take_caches(header->features[FEATURE_CACHE], cache_level, places);
}

/* False if there is no such cache. The lowest of the CPUs that share one describes it. */
static bool describe_cache(const char *directory, int cpu, struct output *caches, u32 *count)
{
	static const char *const numbers[] = { "level", "coherency_line_size", "number_of_sets",
					       "ways_of_associativity" };
	static const char *const texts[] = { "type", "size", "shared_cpu_list" };
	AUTO_FREE char *sharers = file_read_value("%s/shared_cpu_list", directory);

	if (!sharers || strtol(sharers, NULL, 10) != cpu)
		return sharers;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		output_u32(caches, (u32)file_read_int(0, "%s/%s", directory, numbers[i]));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		AUTO_FREE char *text = file_read_value("%s/%s", directory, texts[i]);

		feature_add_text(caches, text ?: "");
	}
	++*count;
	return true;
}

void topology_describe_caches(const struct host *host, struct header *header)
{
	AUTO_OUTPUT struct output section = { 0 }, caches = { 0 };
	SCOPED(free_scoped) int_vector cpus = { 0 };
	u32 count = 0;

	host_online_cpus(host, &cpus);
	vector_foreach(cpu, &cpus)
		for (int index = 0;; index++) {
			AUTO_FREE char *directory =
				format_text("%s/devices/system/cpu/cpu%d/cache/index%d",
					    host->sysfs, *cpu, index);

			if (!describe_cache(directory, *cpu, &caches, &count))
				break;
		}
	output_u32(&section, 1); /* version */
	output_u32(&section, count);
	output_bytes(&section, caches.data, caches.length);
	if (count)
		feature_commit(header, FEATURE_CACHE, &section);
}
