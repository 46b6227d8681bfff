#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "kernel/trace_pmus.h"

#define USUAL_PERIOD 3

/* Where a decoder learns which thread is on a CPU. */
enum { SWITCHES_UNKNOWN, SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS };

static u64 capability(const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *text = file_read_value("%s/caps/%s", pmu->directory, name);
	u64 value;

	return text && text_to_u64(text, 16, &value) ? value : 0;
}

/* `allowed` has a bit for each value. */
static u64 nearest_period(u64 allowed)
{
	u64 lower = allowed & (BIT(USUAL_PERIOD + 1) - 1);

	return (u64)(lower ? 63 - __builtin_clzll(lower) : allowed ? __builtin_ctzll(allowed) : 0);
}

static struct error *set_defaults(const struct pmu *pmu, struct selector *selector)
{
	bool known, has_pt;

	TRY(pmu_set_term(pmu, "tsc", 1, selector, &known));
	if (capability(pmu, "mtc")) {
		TRY(pmu_set_term(pmu, "mtc", 1, selector, &known));
		TRY(pmu_set_term(pmu, "mtc_period", nearest_period(capability(pmu, "mtc_periods")),
				 selector, &known));
	}
	if (capability(pmu, "psb_cyc"))
		TRY(pmu_set_term(pmu, "psb_period", nearest_period(capability(pmu, "psb_periods")),
				 selector, &known));
	/* Without that term, the kernel always traces branches. */
	TRY(pmu_set_term(pmu, "pt", 1, selector, &has_pt));
	return has_pt ? pmu_set_term(pmu, "branch", 1, selector, &known) : NULL;
}

static struct error *complete(const struct pmu *pmu, struct selector *selector)
{
	static const char *const terms[][2] = { { "mtc_period", "mtc_periods" },
						{ "psb_period", "psb_periods" },
						{ "cyc_thresh", "cycle_thresholds" } };

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
		u64 bits = pmu_term_bits(pmu, terms[i][0]), allowed = capability(pmu, terms[i][1]);
		u64 value = bits ? (selector->attr.config & bits) >> __builtin_ctzll(bits) : 0;
		AUTO_OUTPUT struct output list = { 0 };

		if (!value || allowed >> value % 64 & 1)
			continue;
		for (u32 each = 0; each < 16; each++)
			if (allowed >> each & 1)
				output_printf(&list, " %u", each);
		return error_new("this CPU has no %s of %llu. Use one of:%s", terms[i][0], value,
				 list.length ? output_string(&list) : " 0");
	}
	return NULL;
}

static void add_facts(const struct trace_setup *setup, u64_vector *all)
{
	const struct pmu *pmu = setup->pmu;
	u64 facts[PT_FACT_COUNT] = { [PT_TIME_SHIFT] = setup->clock.shift,
				     [PT_TIME_MULTIPLIER] = setup->clock.multiplier,
				     [PT_TIME_ZERO] = setup->clock.zero,
				     [PT_HAS_TIME_ZERO] = setup->clock.has_zero,
				     [PT_SNAPSHOTS] = setup->snapshots,
				     [PT_BY_CPU] = setup->by_cpu,
				     [PT_SWITCH_SOURCE] = !setup->by_cpu    ? SWITCHES_UNKNOWN :
							  setup->whole_cpus ? SWITCHES_OF_CPUS :
									      SWITCHES_OF_TASKS };
	AUTO_FREE char *ratio = file_read_value("%s/tsc_art_ratio", pmu->directory);
	char *rest = ratio;

	facts[PT_PMU_TYPE] = pmu->type;
	facts[PT_TSC_BIT] = pmu_term_bits(pmu, "tsc");
	facts[PT_NO_COMPRESSION_BIT] = pmu_term_bits(pmu, "noretcomp");
	facts[PT_MTC_BIT] = pmu_term_bits(pmu, "mtc");
	facts[PT_MTC_PERIOD_BITS] = pmu_term_bits(pmu, "mtc_period");
	facts[PT_CYC_BIT] = pmu_term_bits(pmu, "cyc");
	facts[PT_BASE_RATIO] = (u32)file_read_int(0, "%s/max_nonturbo_ratio", pmu->directory);
	if (ratio && strchr(ratio, ':')) {
		facts[PT_TSC_RATIO_NUMERATOR] = strtoull(ratio, &rest, 10);
		facts[PT_TSC_RATIO_DENOMINATOR] = strtoull(rest + 1, NULL, 10);
	}
	for (size_t i = 0; i < PT_FACT_COUNT; i++)
		vector_add(all, facts[i]);
}

const struct trace_pmu intel_pt_pmu = {
	TRACE_INTEL_PT,
	"intel_pt",
	"It needs an Intel CPU since Broadwell, and most virtual machines hide it. For stacks, use "
	"-g.",
	set_defaults,
	complete,
	add_facts,
};
