/* The PMUs that write a trace into a buffer of their own: setting one up, and what a decoder must
 * know of how it was set up. */
#pragma once

#include "kernel/pmu.h"
#include "perfdata/hwtrace_format.h"

/* How a trace is being recorded. */
struct trace_setup {
	const struct pmu *pmu;
	const struct perf_event_attr *attr;
	const int_vector *cpus; /* where it may run */
	struct time_conversion clock;
	bool by_cpu, whole_cpus, snapshots;
};

struct trace_pmu {
	u32 type; /* TRACE_* */
	const char *name; /* it may have a number after it */
	const char *if_missing;
	/* The terms that perf sets unless it is told otherwise, as far as the hardware has them. */
	struct error *(*set_defaults)(const struct pmu *pmu, struct selector *selector);
	/* After the user's terms: refuses what the hardware does not have. It may be NULL. */
	struct error *(*complete)(const struct pmu *pmu, struct selector *selector);
	/* The words of the AUXTRACE_INFO record. */
	void (*add_facts)(const struct trace_setup *setup, u64_vector *facts);
};

extern const struct trace_pmu intel_pt_pmu, coresight_pmu, spe_pmu;

/* NULL for any other name. */
const struct trace_pmu *trace_pmu_named(const char *name);
/* From the first page of an event's ring. */
struct time_conversion trace_clock(const struct perf_event_mmap_page *page);
