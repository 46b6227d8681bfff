#include "base/signal_watch.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_MS 2000
#define OPEN_INTERVAL_MS 10

static bool is_active(const struct signal_watch *watch)
{
	return watch && watch->active;
}

int signal_watch_stop(const struct signal_watch *watch)
{
	sigset_t pending;

	if (!is_active(watch) || sigpending(&pending))
		return 0;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&pending, number) > 0 && sigismember(&watch->stopping, number) > 0)
			return number;
	return 0;
}

bool signal_watch_take_events(const struct signal_watch *watch)
{
	struct signalfd_siginfo info;
	bool nudged = false;

	while (is_active(watch) && read(watch->events, &info, sizeof(info)) == sizeof(info))
		nudged |= info.ssi_signo == SIGUSR2;
	return nudged;
}

/* How much can be written without blocking, or 0 if the wait was given up. */
static size_t wait_for_room(const struct signal_watch *watch, int fd)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLOUT },
				{ .fd = watch->stops, .events = POLLIN } };
	int unread, capacity;

	TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
	if (!fds[0].revents && !TEMP_FAILURE_RETRY(poll(fds, 1, PATIENCE_MS)))
		return 0;
	if (!ioctl(fd, FIONREAD, &unread) && !unread && (capacity = fcntl(fd, F_GETPIPE_SZ)) > 0)
		return (size_t)capacity;
	return PIPE_BUF;
}

bool signal_watch_write(const struct signal_watch *watch, int fd, const void *bytes, size_t size)
{
	struct stat status;

	if (!is_active(watch) || fstat(fd, &status) || S_ISREG(status.st_mode))
		return file_write_all(fd, bytes, size);
	for (size_t done = 0, room; done < size; done += room) {
		if (!(room = wait_for_room(watch, fd))) {
			errno = ECANCELED;
			return false;
		}
		if (!file_write_all(fd, (const char *)bytes + done, MIN(room, size - done)))
			return false;
	}
	return true;
}

struct error *error_writing(const char *name)
{
	if (errno != ECANCELED)
		return error_system("cannot write to %s", name);

	struct error *error = error_new("the reader of %s took nothing for %d seconds after sear "
					"was told to stop, so the rest is left out. See why the "
					"reader is stalled.",
					name, PATIENCE_MS / 1000);
	error->number = ECANCELED;
	return error;
}

int signal_watch_open(const struct signal_watch *watch, const char *path, int flags, mode_t mode)
{
	struct stat status;
	int fd;

	if (!is_active(watch) || stat(path, &status) || !S_ISFIFO(status.st_mode))
		return open(path, flags, mode);
	while ((fd = open(path, flags | O_NONBLOCK, mode)) < 0 && errno == ENXIO) {
		if (poll(&(struct pollfd){ .fd = watch->stops, .events = POLLIN }, 1,
			 OPEN_INTERVAL_MS) > 0) {
			errno = EINTR;
			return -1;
		}
	}
	if (fd >= 0)
		fcntl(fd, F_SETFL, flags);
	return fd;
}
