/* A process that generates code, as far as it takes to find its map or dump and to trust it. */
#pragma once

#include "binary/jit_file.h"
#include "kernel/host.h"

struct jit_process {
	s32 pid, inner_pid; /* the second as it knows itself */
	u64 start_tick; /* tells it from others with its pid; 0 if it was gone at once */
	struct jit_owner owner;
};

/* One that is gone counts as having just started, as our own user. */
struct jit_process jit_process_look(const struct host *host, s32 pid);
/* The map in `tmp`, its /tmp; or -1 with errno set. */
int jit_process_open_map(const struct host *host, const struct jit_process *process, int tmp);
