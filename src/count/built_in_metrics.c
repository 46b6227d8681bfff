#include "count/built_in_metrics.h"

#include "base/text.h"
#include "count/metrics.h"
#include "kernel/cpu_model.h"

#define TOPDOWN_GROUP "TopdownL1"
#define TOPDOWN(name, formula, description)                                  \
	{                                                                    \
		name, TOPDOWN_GROUP, "%", "100 * (" formula ")", description \
	}
#define NEW_SLOTS(part) "topdown\\-" part " / slots"
/* Atom cores count the four parts, and have no event for their sum. */
#define ALL_PARTS(part)                                                           \
	"topdown\\-" part                                                         \
	" / (topdown\\-retiring + topdown\\-bad\\-spec + topdown\\-fe\\-bound + " \
	"topdown\\-be\\-bound)"
#define OLD_SLOTS(parts) "(" parts ") / topdown\\-total\\-slots"
#define ZEN_SLOTS(parts) \
	"(" parts        \
	") / (ls_not_halted_cyc * (8 if strcmp_cpuid_str(AuthenticAMD\\-26\\-..?) else 6))"
/*
 * Arm's formulas for Neoverse V1, N2 and V2 move some cycles for each wrong branch from the stalls
 * to bad speculation. Before its revision 3, N2 counts one stalled slot too many in each cycle.
 */
#define IS_V1 "strcmp_cpuid_str(0x410fd400)"
#define IS_N2_OR_V2 "strcmp_cpuid_str(0x410fd490) | strcmp_cpuid_str(0x410fd4f0)"
#define IS_EARLY_N2 "strcmp_cpuid_str(0x410fd490) > strcmp_cpuid_str(0x410fd493)"
#define ARM_SLOTS(event) \
	"(" event " - (cpu_cycles if " IS_EARLY_N2 " else 0)) / (#slots * cpu_cycles)"
#define ARM_FLUSHES(v1, n2)                                                              \
	"(" #v1 " * br_mis_pred if " IS_V1 " else " #n2 " * br_mis_pred if " IS_N2_OR_V2 \
	" else 0) / cpu_cycles"
#define RETIRING "Pipeline slots that did useful work"
#define BAD_SPECULATION "Pipeline slots wasted on wrong guesses"
#define FRONTEND "Pipeline slots with no instruction to issue"
#define OTHER_THREAD "Pipeline slots that went to the core's other thread"
#define BACKEND "Pipeline slots that waited for data or a unit"

/* Of two with one name, the first that the machine can count is taken. */
static const struct {
	const char *name, *groups, *unit, *expression, *description;
} built_in[] = {
	{ "IPC", "Pipeline", "", "instructions / cycles", "Instructions for each cycle" },
	{ "CPI", "Pipeline", "", "cycles / instructions", "Cycles for each instruction" },
	{ "GHz", "Pipeline", "", "cycles / task\\-clock", "The clock rate while running" },
	{ "branch_miss_rate", "Branches", "%", "100 * branch\\-misses / branches",
	  "Branches that were predicted wrongly" },
	{ "cache_miss_rate", "Cache", "%", "100 * cache\\-misses / cache\\-references",
	  "Cache accesses that missed" },
	{ "l1d_miss_rate", "Cache", "%", "100 * L1\\-dcache\\-load\\-misses / L1\\-dcache\\-loads",
	  "Loads that missed the first level" },
	{ "llc_miss_rate", "Cache", "%", "100 * LLC\\-load\\-misses / LLC\\-loads",
	  "Loads that missed the last level" },
	{ "dtlb_miss_rate", "Cache", "%", "100 * dTLB\\-load\\-misses / dTLB\\-loads",
	  "Loads that missed the TLB" },
	{ "CPUs_utilized", "OS", "", "task\\-clock / 1e9 / duration_time",
	  "CPUs that were busy, on average" },
	{ "page_faults_per_second", "OS", "", "page\\-faults * 1e9 / task\\-clock",
	  "Page faults in a second of CPU time" },
	{ "cs_per_second", "OS", "", "context\\-switches * 1e9 / task\\-clock",
	  "Context switches in a second of CPU time" },
	TOPDOWN("tma_retiring", NEW_SLOTS("retiring"), RETIRING),
	TOPDOWN("tma_bad_speculation", NEW_SLOTS("bad\\-spec"), BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", NEW_SLOTS("fe\\-bound"), FRONTEND),
	TOPDOWN("tma_backend_bound", NEW_SLOTS("be\\-bound"), BACKEND),
	TOPDOWN("tma_retiring", ALL_PARTS("retiring"), RETIRING),
	TOPDOWN("tma_bad_speculation", ALL_PARTS("bad\\-spec"), BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", ALL_PARTS("fe\\-bound"), FRONTEND),
	TOPDOWN("tma_backend_bound", ALL_PARTS("be\\-bound"), BACKEND),
	TOPDOWN("tma_retiring", OLD_SLOTS("topdown\\-slots\\-retired"), RETIRING),
	TOPDOWN("tma_bad_speculation",
		OLD_SLOTS("topdown\\-slots\\-issued - topdown\\-slots\\-retired + "
			  "topdown\\-recovery\\-bubbles"),
		BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", OLD_SLOTS("topdown\\-fetch\\-bubbles"), FRONTEND),
	TOPDOWN("tma_backend_bound",
		"1 - " OLD_SLOTS("topdown\\-fetch\\-bubbles + topdown\\-slots\\-issued + "
				 "topdown\\-recovery\\-bubbles"),
		BACKEND),
	TOPDOWN("tma_retiring", ZEN_SLOTS("ex_ret_ops"), RETIRING),
	TOPDOWN("tma_bad_speculation", ZEN_SLOTS("de_src_op_disp.all - ex_ret_ops"),
		BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", ZEN_SLOTS("de_no_dispatch_per_slot.no_ops_from_frontend"),
		FRONTEND),
	TOPDOWN("tma_backend_bound", ZEN_SLOTS("de_no_dispatch_per_slot.backend_stalls"), BACKEND),
	TOPDOWN("tma_smt_contention", ZEN_SLOTS("de_no_dispatch_per_slot.smt_contention"),
		OTHER_THREAD),
	TOPDOWN("tma_retiring", "op_retired / op_spec * (1 - " ARM_SLOTS("stall_slot") ")",
		RETIRING),
	TOPDOWN("tma_bad_speculation",
		"(1 - op_retired / op_spec) * (1 - " ARM_SLOTS("stall_slot") ") + " ARM_FLUSHES(4,
												4),
		BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", ARM_SLOTS("stall_slot_frontend") " - " ARM_FLUSHES(4, 1),
		FRONTEND),
	TOPDOWN("tma_backend_bound",
		"stall_slot_backend / (#slots * cpu_cycles) - " ARM_FLUSHES(0, 3), BACKEND),
};

static bool takes_long_codes(const struct pmu *pmu)
{
	bool known = false;
	struct error *error = pmu_set_term(pmu, "event", 0x1a0, &(struct selector){ 0 }, &known);

	known &= !error;
	error_free(error);
	return known;
}

/* AMD's driver names none of these, and libpfm has other names for them. */
static void add_zen_events(struct event_sources *sources)
{
	static const char zen_4_and_5[] = "AuthenticAMD-(25-[167A][[:xdigit:]]|26-[[:xdigit:]]+)";
	static const char *const events[][3] = {
		{ "ls_not_halted_cyc", "event=0x76", "Cycles in which the core was not halted" },
		{ "ex_ret_ops", "event=0xc1", "Operations that were retired" },
		{ "de_src_op_disp.all", "event=0xaa,umask=0x07",
		  "Operations that were dispatched" },
		{ "de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01",
		  FRONTEND },
		{ "de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e", BACKEND },
		{ "de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60",
		  OTHER_THREAD },
	};
	AUTO_FREE char *model = cpu_model(&sources->host, 0);

	if (!cpu_model_matches(zen_4_and_5, model))
		return;
	event_sources_pmus(sources);
	vector_foreach(pmu, &sources->pmus)
		for (size_t i = 0; pmu->core && takes_long_codes(pmu) && i < ARRAY_SIZE(events);
		     i++)
			if (!pmu_has_alias(pmu, events[i][0]))
				vector_add(&pmu->vendor_aliases,
					   (struct pmu_alias){
						   copy_text(events[i][0]), copy_text(events[i][1]),
						   copy_text(""), copy_text(events[i][2]), 1 });
}

/* The vendor's top-down metrics may have other names than ours, but are in the same group. */
static bool has_own(const struct event_sources *sources, size_t vendors, size_t row)
{
	for (size_t i = 0; i < sources->metrics.count; i++) {
		const struct metric *metric = &sources->metrics.items[i];

		if (!strcasecmp(metric->name, built_in[row].name) ||
		    (i < vendors && text_equal(built_in[row].groups, TOPDOWN_GROUP) &&
		     metric_has_name(metric, TOPDOWN_GROUP)))
			return true;
	}
	return false;
}

void metrics_add_built_in(struct event_sources *sources)
{
	size_t vendors = sources->metrics.count;

	add_zen_events(sources);
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++) {
		struct metric like = { (char *)built_in[i].name, (char *)built_in[i].expression };

		if (!has_own(sources, vendors, i) && metric_is_countable(sources, &like))
			vector_add(
				&sources->metrics,
				(struct metric){ .name = copy_text(built_in[i].name),
						 .expression = copy_text(built_in[i].expression),
						 .description = copy_text(built_in[i].description),
						 .groups = copy_text(built_in[i].groups),
						 .unit = copy_text(built_in[i].unit),
						 .scale = 1 });
	}
}
