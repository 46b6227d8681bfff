/* Facts about the running system. They come from sysfs and procfs, whose roots tests replace. */
#pragma once

#include "base/build_id.h"
#include "base/notices.h"
#include "base/signal_watch.h"
#include "base/vector.h"

#define MAX_CPUS 65536

struct host {
	const char *sysfs, *procfs;

	/* What the command has arranged for this process. Each may be NULL or 0. */
	struct notices *notices;
	struct signal_watch *signals;
	u64 workload_file_limit; /* the one that we were started with */
};

/* /sys and /proc, unless SYSFS_PATH or PROCFS_PATH is set. */
struct host host_from_environment(struct notices *notices);

void host_online_cpus(const struct host *host, int_vector *cpus);
void host_nodes(const struct host *host, int_vector *nodes);
/* A number from /proc/sys/kernel. */
int host_setting(const struct host *host, const char *name, int otherwise);
/* A field of the first CPU in /proc/cpuinfo, on the heap, or NULL. */
char *host_cpu_field(const struct host *host, const char *name);
/* "vendor,family,model,stepping" on x86, the main id register on Arm; on the heap, or NULL. */
char *host_cpu_id(const struct host *host, int cpu);
/* Whether our ids of threads differ from those in tracepoints, as they do in a container. */
bool host_ids_are_private(const struct host *host);
/* Whether our clocks differ from those of samples, as they do in a time namespace. */
bool host_clocks_are_shifted(const struct host *host);

struct build_id host_kernel_build_id(const struct host *host);
/* Where the kernel's code lies. False if addresses are hidden from this user. */
bool host_kernel_text(const struct host *host, u64 *start, u64 *end, const char **start_symbol);
/* Where the functions lie that only put a thread to sleep. False if that is hidden or unknown. */
bool host_scheduler_text(const struct host *host, u64 *start, u64 *end);

struct host_module {
	char name[64];
	u64 start, size;
};

typedef VECTOR(struct host_module) module_vector;

void host_modules(const struct host *host, module_vector *modules);
struct build_id host_module_build_id(const struct host *host, const char *name);

/* The ELF image of our own vDSO, or NULL. */
const void *host_vdso(size_t *size);
