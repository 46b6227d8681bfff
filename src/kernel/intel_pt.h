/* Setting up Intel PT, and what a decoder must know of how it was set up. */
#pragma once

#include "kernel/pmu.h"
#include "perfdata/hwtrace_format.h"

bool pmu_is_intel_pt(const struct pmu *pmu);
/* The terms that perf sets unless it is told otherwise, as far as the CPU has them. */
FALLIBLE struct error *intel_pt_set_defaults(const struct pmu *pmu, struct selector *selector);
/* Refuses a period or a threshold that the CPU does not have. */
FALLIBLE struct error *intel_pt_check(const struct pmu *pmu, const struct perf_event_attr *attr);
/* Those that come from the PMU, and from the first page of the event's ring. */
void intel_pt_find_facts(const struct pmu *pmu, const struct perf_event_mmap_page *page,
			 u64 facts[PT_FACT_COUNT]);
