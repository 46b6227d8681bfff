#include "kernel/memory_events.h"

#include "base/text.h"

static void add_intel_loads(const struct pmu *pmu, int least_latency, text_vector *events)
{
	/* From Sapphire Rapids on, the loads have their data source only in a group that another
	 * event leads. */
	if (pmu_has_alias(pmu, "mem-loads-aux"))
		vector_add(events, format_text("{%s/mem-loads-aux/,%s/mem-loads,ldlat=%d/}:P",
					       pmu->name, pmu->name, least_latency));
	else
		vector_add(events,
			   format_text("%s/mem-loads,ldlat=%d/P", pmu->name, least_latency));
}

void memory_events_find(const pmu_vector *pmus, bool loads, bool stores, bool physical,
			int least_latency, text_vector *events)
{
	vector_foreach(pmu, pmus) {
		/* AMD's IBS tags operations of every kind. */
		if (text_equal(pmu->name, "ibs_op"))
			vector_add(events, copy_text("ibs_op//"));
		/* Physical addresses need privilege, so they come only with --phys-data. */
		if (text_equal(pmu->name, "arm_spe_0"))
			vector_add(
				events,
				format_text("%s/load_filter=%d,store_filter=%d,min_latency=%d%s/",
					    pmu->name, loads, stores, loads ? least_latency : 0,
					    physical ? ",pa_enable=1" : ""));
		if (pmu->core && loads && pmu_has_alias(pmu, "mem-loads"))
			add_intel_loads(pmu, least_latency, events);
		if (pmu->core && stores && pmu_has_alias(pmu, "mem-stores"))
			vector_add(events, format_text("%s/mem-stores/P", pmu->name));
	}
}
