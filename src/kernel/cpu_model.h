/* Which CPU this is, as the kernel's tables of events spell it. PERF_CPUID names another. */
#pragma once

#include "kernel/host.h"

/* "GenuineIntel-6-55-4", or on Arm one CPU's main id register; on the heap. */
char *cpu_model(const struct host *host, int cpu);
bool cpu_model_is_arm(const char *model);
/* On x86 the pattern is a regular expression. On Arm it is an id, which later revisions match. */
bool cpu_model_matches(const char *pattern, const char *model);

/* The rate of x86's time stamp counter, in Hz; NAN on other machines. */
double cpu_time_stamp_rate(const struct host *host);
