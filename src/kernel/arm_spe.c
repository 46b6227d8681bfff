#include "base/file.h"
#include "kernel/trace_pmus.h"

#define USUAL_INTERVAL 4096

static struct error *set_defaults(const struct pmu *pmu, struct selector *selector)
{
	bool known;

	selector->least_period = (u32)file_read_int(0, "%s/caps/min_interval", pmu->directory);
	selector->attr.sample_period = selector->least_period ?: USUAL_INTERVAL;
	return pmu_set_term(pmu, "ts_enable", 1, selector, &known);
}

static struct error *complete(const struct pmu *pmu, struct selector *selector)
{
	struct perf_event_attr *attr = &selector->attr;

	if (attr->freq)
		return error_new("Arm SPE has no frequency. Give a period, in operations.");
	/* The driver does not look at these. They tell a reader what the samples will have. */
	selector->extra_fields =
		PERF_SAMPLE_DATA_SRC |
		(attr->config & pmu_term_bits(pmu, "pa_enable") ? PERF_SAMPLE_PHYS_ADDR : 0);
	return NULL;
}

static void add_facts(const struct trace_setup *setup, u64_vector *facts)
{
	vector_add(facts, setup->pmu->type);
	vector_add(facts, setup->by_cpu);
}

const struct trace_pmu spe_pmu = {
	TRACE_ARM_SPE,
	"arm_spe",
	"It needs a core that has it, the module arm_spe_pmu, and on some cores kpti=off. Most "
	"virtual machines hide it.",
	set_defaults,
	complete,
	add_facts,
};
