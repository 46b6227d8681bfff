#include "kernel/memory_access.h"

#include "kernel/target.h"

#include <errno.h>
#include <unistd.h>

#define MOST_ANCESTORS 1000

/* Gives errno, or 0. */
static int refusal_to_read(int pid)
{
	return process_read(pid, 0, &(char){ 0 }, 1) < 0 && errno != EFAULT ? errno : 0;
}

static bool is_descendant(const struct host *host, int pid)
{
	for (int steps = 0; pid > 0 && pid != getpid() && steps < MOST_ANCESTORS; steps++)
		pid = procfs_status_number(host, pid, "PPid");
	return pid == getpid();
}

enum memory_access memory_access_to(const struct host *host, int pid)
{
	int refusal = refusal_to_read(pid);

	if (!refusal || refusal == ESRCH)
		return refusal ? MEMORY_GONE : MEMORY_READABLE;
	if (refusal_to_read(getpid()))
		return MEMORY_FILTERED;

	int scope = host_setting(host, "yama/ptrace_scope", 0);
	return scope > 1 || (scope && !is_descendant(host, pid)) ? MEMORY_KEPT_BY_YAMA :
								   MEMORY_PRIVATE;
}
