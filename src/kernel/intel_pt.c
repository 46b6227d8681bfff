#include "kernel/intel_pt.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#define USUAL_PERIOD 3

bool pmu_is_intel_pt(const struct pmu *pmu)
{
	return text_equal(pmu->name, "intel_pt");
}

static u64 capability(const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *text = file_read_value("%s/caps/%s", pmu->directory, name);
	u64 value;

	return text && text_to_u64(text, 16, &value) ? value : 0;
}

/* The bits of the config that a term takes. */
static u64 term_bits(const struct pmu *pmu, const char *term)
{
	struct selector blank = { 0 };
	struct error *error = NULL;
	bool known;

	for (u64 value = 1; !error && value < UINT16_MAX; value = value * 2 + 1)
		error = pmu_set_term(pmu, term, value, &blank, &known);
	error_free(error);
	return blank.attr.config;
}

/* `allowed` has a bit for each value. */
static u64 nearest_period(u64 allowed)
{
	u64 lower = allowed & (BIT(USUAL_PERIOD + 1) - 1);

	return (u64)(lower ? 63 - __builtin_clzll(lower) : allowed ? __builtin_ctzll(allowed) : 0);
}

struct error *intel_pt_set_defaults(const struct pmu *pmu, struct selector *selector)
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

struct error *intel_pt_check(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	static const char *const terms[][2] = { { "mtc_period", "mtc_periods" },
						{ "psb_period", "psb_periods" },
						{ "cyc_thresh", "cycle_thresholds" } };

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
		u64 bits = term_bits(pmu, terms[i][0]), allowed = capability(pmu, terms[i][1]);
		u64 value = bits ? (attr->config & bits) >> __builtin_ctzll(bits) : 0;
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

void intel_pt_find_facts(const struct pmu *pmu, const struct perf_event_mmap_page *page,
			 u64 facts[PT_FACT_COUNT])
{
	AUTO_FREE char *ratio = file_read_value("%s/tsc_art_ratio", pmu->directory);
	char *rest = ratio;

	facts[PT_PMU_TYPE] = pmu->type;
	facts[PT_TSC_BIT] = term_bits(pmu, "tsc");
	facts[PT_NO_COMPRESSION_BIT] = term_bits(pmu, "noretcomp");
	facts[PT_MTC_BIT] = term_bits(pmu, "mtc");
	facts[PT_MTC_PERIOD_BITS] = term_bits(pmu, "mtc_period");
	facts[PT_CYC_BIT] = term_bits(pmu, "cyc");
	facts[PT_BASE_RATIO] = (u32)file_read_int(0, "%s/max_nonturbo_ratio", pmu->directory);
	if (ratio && strchr(ratio, ':')) {
		facts[PT_TSC_RATIO_NUMERATOR] = strtoull(ratio, &rest, 10);
		facts[PT_TSC_RATIO_DENOMINATOR] = strtoull(rest + 1, NULL, 10);
	}
	/* The kernel counts the lock up before and after it changes these. */
	for (u32 lock = 1; lock % 2 || lock != __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);) {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		facts[PT_TIME_SHIFT] = page->time_shift;
		facts[PT_TIME_MULTIPLIER] = page->time_mult;
		facts[PT_TIME_ZERO] = page->time_zero;
		facts[PT_HAS_TIME_ZERO] = page->cap_user_time_zero;
	}
}
