#include "kernel/trace_pmus.h"

const struct trace_pmu *trace_pmu_named(const char *name)
{
	static const struct trace_pmu *const all[] = { &intel_pt_pmu, &coresight_pmu, &spe_pmu };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (pmu_matches(&(struct pmu){ (char *)name }, all[i]->name))
			return all[i];
	return NULL;
}

struct time_conversion trace_clock(const struct perf_event_mmap_page *page)
{
	struct time_conversion clock = { 0 };

	/* The kernel counts the lock up before and after it changes these. */
	for (u32 lock = 1; lock % 2 || lock != __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);) {
		lock = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		clock = (struct time_conversion){
			page->time_shift,	  page->time_mult, page->time_zero,
			page->time_cycles,	  page->time_mask, page->cap_user_time_zero,
			page->cap_user_time_short
		};
	}
	return clock;
}
