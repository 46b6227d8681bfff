/* The terms between an event's slashes, as in cpu/event=0x3c,period=1000/. */
#pragma once

#include "kernel/pmu.h"
#include "kernel/selector.h"

/*
 * Applies a comma-separated list. `pmu` is NULL for an event that has only the general terms.
 * On failure *where is the offset of the term at fault.
 */
FALLIBLE struct error *event_terms_apply(struct selector *selector, const struct pmu *pmu,
					 const char *terms, size_t *where);
FALLIBLE struct error *event_alias_apply(struct selector *selector, const struct pmu *pmu,
					 const struct pmu_alias *alias);
/* False if the PMU has no such event. */
bool event_alias_config(const struct pmu *pmu, const char *name, u64 *config);

/* Sets the type and config from a generic, cache or raw event's name. */
bool event_name_parse(const char *name, struct perf_event_attr *attr);
/* Adds the name of every cache event. */
void event_cache_names(text_vector *names);
/* Directs a generic event to one PMU of a hybrid CPU. */
void event_use_core(struct selector *selector, const struct pmu *pmu);
