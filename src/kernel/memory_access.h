/* Why the kernel keeps us from reading a process's memory, which takes the same right as ptrace. */
#pragma once

#include "kernel/host.h"

enum memory_access {
	MEMORY_READABLE,
	MEMORY_GONE,
	MEMORY_FILTERED, /* by seccomp or a security module: even our own is refused */
	MEMORY_KEPT_BY_YAMA,
	MEMORY_PRIVATE, /* the process is undumpable, or another user's */
};

enum memory_access memory_access_to(const struct host *host, int pid);
