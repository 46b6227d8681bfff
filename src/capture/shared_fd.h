/*
 * The descriptors that a recording holds for its workload's files and directories. Any thread may
 * share one, and the last to drop it closes it. They are counted, so that they leave room for the
 * recorder's other work, and the user is told when there are too few.
 */
#pragma once

#include "base/error.h"

#include <stdatomic.h>

/* Set the first two; the rest starts at zero. */
struct fd_budget {
	size_t most;
	struct notices *notices;
	atomic_size_t used;
	atomic_bool has_overflowed, has_warned;
};

struct shared_fd {
	int fd;
	atomic_uint users;
	struct fd_budget *budget;
};

/* Passes on the result of a call that opens a file, and warns if that lacked a descriptor. */
int fd_budget_check(struct fd_budget *budget, int fd);
/* The same for a file that is opened late because it is not held. That does no harm if it is still
 * there, and else the budget is to blame if it has ever been used up. */
int fd_budget_check_unheld(struct fd_budget *budget, int fd);
/* Takes over such a result. NULL if the call has failed, or the budget is used up. */
struct shared_fd *shared_fd_new(struct fd_budget *budget, int fd);
/* These three take NULL too. */
struct shared_fd *shared_fd_share(struct shared_fd *shared);
void shared_fd_drop(struct shared_fd *shared);

static inline int shared_fd_number(const struct shared_fd *shared)
{
	return shared ? shared->fd : -1;
}
