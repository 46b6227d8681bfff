/* A process that generates code, as far as it takes to find its map or dump and to trust it. */
#pragma once

#include "binary/jit_file.h"
#include "kernel/host.h"

struct jit_process {
	s32 pid, inner_pid; /* the second as it knows itself */
	u64 start_tick; /* tells it from others with its pid; 0 if it was gone at once */
	struct jit_owner owner;
	u32 other_user; /* that it has been before or since; else the same */
};

/* One that is gone counts as having just started, as our own user. */
struct jit_process jit_process_look(const struct host *host, s32 pid);
/* A server may give up its privileges after it has begun to generate code. This gives the user that
 * it is now, or `other_user` if it is gone or is still its owner. */
u32 jit_process_later_user(const struct host *host, const struct jit_process *process);
/* Or it may have done so before we came. This gives the owner of its map if the process has that
 * open for writing, and else `other_user`. */
u32 jit_process_earlier_user(const struct host *host, const struct jit_process *process, int tmp);
/* The map in `tmp`, its /tmp; or -1 with errno set. */
int jit_process_open_map(const struct host *host, const struct jit_process *process, int tmp);
