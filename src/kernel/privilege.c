#include "kernel/privilege.h"

#include <unistd.h>

const char *privilege_for_kernel_addresses(const struct host *host)
{
	if (host_setting(host, "kptr_restrict", 0) >= 2)
		return geteuid() ? "Set kernel.kptr_restrict to 1 with sysctl, and run as root" :
				   "Set kernel.kptr_restrict to 1 with sysctl";
	return geteuid() ? "Run as root, or set kernel.kptr_restrict to 0 and "
			   "kernel.perf_event_paranoid to 1 with sysctl" :
			   "Give sear CAP_SYSLOG; in a container, add --cap-add SYSLOG";
}

const char *privilege_for_sampling(void)
{
	return geteuid() ? "Run as root" :
			   "Give sear CAP_PERFMON (in a container, --cap-add PERFMON)";
}
