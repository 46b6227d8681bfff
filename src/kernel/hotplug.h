/*
 * Events are opened for the CPUs that are online at the start. One that comes later has none, and
 * one that goes offline loses those that are for the whole CPU, even if it comes back.
 */
#pragma once

#include "kernel/target.h"

/* By CPU: the inode of a folder that sysfs makes anew whenever it comes online. For one that is
 * offline, the top bit and the number of its soft interrupts. */
typedef u64_vector cpu_census;

void cpu_census_take(const struct host *host, cpu_census *census);
/* A warning on the heap if the target has missed a CPU since then, or NULL. `chosen` says that the
 * user has listed the CPUs. */
char *cpu_census_check(const struct host *host, const cpu_census *before,
		       const struct target *target, bool chosen);
