/*
 * Why the kernel has refused an event. One errno stands for many causes, so the event is tried
 * again without each setting that may be at fault.
 */
#pragma once

#include "kernel/selector.h"
#include "kernel/target.h"

/* `selector` is as it was asked for. `leader` is NULL if it leads its group. */
MAKES_ERROR struct error *refusal_explain(int number, const struct host *host,
					  const struct target *target,
					  const struct selector *selector,
					  const struct selector *leader);

enum pmu_ability { PMU_NOTHING, PMU_COUNTS, PMU_SAMPLES };

/* What the PMU can do with the selector's event, in user space and with no other setting. */
enum pmu_ability refusal_try_plain(const struct selector *selector);

bool refusal_is_for_privilege(int number);
/* Whether an event that was refused in a group opens alone. */
bool refusal_is_for_group(const struct target *target, const struct selector *selector);
