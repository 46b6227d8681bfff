/* How this user can get a privilege. Root may lack one too, as in a container, and is then told of
 * the capability. Each gives a sentence without its full stop. */
#pragma once

#include "kernel/host.h"

const char *privilege_for_kernel_addresses(const struct host *host);
/* Of the kernel, of whole CPUs, and of other users' processes. */
const char *privilege_for_sampling(const struct host *host);
/* The capability that lifts kernel.perf_event_paranoid here, without its "CAP_". */
const char *privilege_capability(const struct host *host);
