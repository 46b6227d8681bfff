#include "kernel/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool watchpoint_open(struct watchpoint *watchpoint, int tid, u64 address, u8 size)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT,
					.size = sizeof(attr),
					.bp_type = HW_BREAKPOINT_W,
					.bp_addr = address,
					.bp_len = size,
					.sample_period = 1,
					.disabled = 1,
					.pinned = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	*watchpoint = (struct watchpoint){ fd, fd >= 0 };
	/* This enables it until the first write. */
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1))
		watchpoint_close(watchpoint);
	return watchpoint->is_open;
}

void watchpoint_close(struct watchpoint *watchpoint)
{
	if (watchpoint->is_open)
		close(watchpoint->fd);
	watchpoint->is_open = false;
}

void watchpoint_ask(struct watchpoint *watchpoint, clockid_t clock)
{
	u64 now = clock_ns(clock), writes;

	/* A pinned event that has once found no free register gives nothing to read. */
	if (watchpoint->is_open &&
	    read(watchpoint->fd, &writes, sizeof(writes)) == sizeof(writes) && !writes)
		watchpoint->quiet_until = now;
	else
		watchpoint_close(watchpoint);
}

bool watchpoint_was_quiet(struct watchpoint *watchpoint, clockid_t clock, u64 time)
{
	if (time > watchpoint->quiet_until)
		watchpoint_ask(watchpoint, clock);
	return time <= watchpoint->quiet_until;
}
