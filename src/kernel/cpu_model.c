#include "kernel/cpu_model.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <unistd.h>

#define ARM_REVISION 0xf0000fULL
#define TIMING_MICROSECONDS 10000

char *cpu_model(const struct host *host, int cpu)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };
	AUTO_FREE char *id = host_cpu_id(host, cpu);

	if (getenv("PERF_CPUID"))
		return copy_text(getenv("PERF_CPUID"));
	text_split(id ?: "", ",", &parts);
	if (parts.count != 4)
		return format_text("0x%016llx", strtoull(id ?: "", NULL, 16));
	return format_text("%s-%s-%lX-%lX", parts.items[0], parts.items[1],
			   strtoul(parts.items[2], NULL, 10), strtoul(parts.items[3], NULL, 10));
}

bool cpu_model_is_arm(const char *model)
{
	return text_starts(model, "0x");
}

bool cpu_model_matches(const char *pattern, const char *model)
{
	u64 first, own;

	if (cpu_model_is_arm(model))
		return text_to_u64(pattern, 16, &first) && text_to_u64(model, 16, &own) &&
		       !((first ^ own) & ~ARM_REVISION) && own >= first;

	/* A pattern may leave the stepping out. */
	AUTO_FREE char *with_stepping = format_text("(%s)(-[[:xdigit:]]+)?", pattern);
	return text_matches_whole(with_stepping, model);
}

static double time_the_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	u64 start = clock_ns(CLOCK_MONOTONIC_RAW), first = __builtin_ia32_rdtsc();

	usleep(TIMING_MICROSECONDS);

	u64 end = clock_ns(CLOCK_MONOTONIC_RAW), last = __builtin_ia32_rdtsc();
	return (double)(last - first) * NS_PER_SECOND / (double)(end - start);
#else
	return NAN;
#endif
}

/* Older CPUs have it in their name. */
double cpu_time_stamp_rate(const struct host *host)
{
	AUTO_FREE char *name = host_cpu_field(host, "model name");
	const char *rate = name ? strchr(name, '@') : NULL;

	return rate ? strtod(rate + 1, NULL) * 1e9 : time_the_counter();
}
