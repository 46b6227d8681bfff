#include "kernel/privilege.h"

#include <linux/capability.h>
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

/* Debian's level 3 asks for the older one, and so does every kernel before 5.8. */
static bool needs_admin(const struct host *host)
{
	return host_setting(host, "perf_event_paranoid", 2) > 2 ||
	       host_setting(host, "cap_last_cap", CAP_PERFMON) < CAP_PERFMON;
}

const char *privilege_capability(const struct host *host)
{
	return needs_admin(host) ? "SYS_ADMIN" : "PERFMON";
}

const char *privilege_for_sampling(const struct host *host)
{
	if (geteuid())
		return "Run as root";
	return needs_admin(host) ? "Give sear CAP_SYS_ADMIN (in a container, --cap-add SYS_ADMIN)" :
				   "Give sear CAP_PERFMON (in a container, --cap-add PERFMON)";
}
