#include "capture/shared_fd.h"

#include <errno.h>
#include <unistd.h>

static void tell_shortage(struct fd_budget *budget, int number)
{
	if (!atomic_exchange(&budget->has_warned, true))
		notice(budget->notices,
		       "Warning: sear has run out of file descriptors, so stacks may be cut and "
		       "names missing from here on. Raise %s.",
		       number == ENFILE ? "the sysctl fs.file-max" :
					  "the hard limit on open files (`ulimit -Hn`)");
	errno = number;
}

int fd_budget_check(struct fd_budget *budget, int fd)
{
	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		tell_shortage(budget, errno);
	return fd;
}

int fd_budget_check_unheld(struct fd_budget *budget, int fd)
{
	if (fd < 0 && budget->has_overflowed)
		tell_shortage(budget, EMFILE);
	return fd_budget_check(budget, fd);
}

struct shared_fd *shared_fd_new(struct fd_budget *budget, int fd)
{
	if (fd_budget_check(budget, fd) < 0)
		return NULL;
	if (budget->used >= budget->most) {
		close(fd);
		budget->has_overflowed = true;
		return NULL;
	}
	budget->used++;
	return copy_bytes(&(struct shared_fd){ fd, 1, budget }, sizeof(struct shared_fd));
}

struct shared_fd *shared_fd_share(struct shared_fd *shared)
{
	if (shared)
		shared->users++;
	return shared;
}

void shared_fd_drop(struct shared_fd *shared)
{
	if (!shared || --shared->users)
		return;
	close(shared->fd);
	shared->budget->used--;
	free(shared);
}
