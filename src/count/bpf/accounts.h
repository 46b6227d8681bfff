/* What `stat` and the programs that share a counter out agree on. */
#pragma once

#include <linux/types.h>

/* The first account has all that a CPU counts, and the others belong to a thread or a cgroup. */
#define ACCOUNT_OF_ALL 0

struct sharing {
	__u32 cpu_count;
	__u32 by_cgroup, inherits;
};

/* Each CPU has one for each account. */
struct account {
	__u64 value, enabled, running;
	__u64 padding[5]; /* to a cache line */
};
