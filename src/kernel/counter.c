#include "kernel/counter.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whether errno means that the thread has ended, or that the CPU has gone offline. */
static bool has_gone(int cpu, const struct target *target)
{
	int number = errno;
	bool gone = number == ESRCH ||
		    (cpu >= 0 && (number == ENODEV ||
				  (number == EINVAL && cpu >= sysconf(_SC_NPROCESSORS_CONF)))) ||
		    (number == EACCES && target->all_threads);

	errno = number;
	return gone;
}

static struct error *set_filter(struct counter *counter)
{
	const struct selector *selector = counter->selector;

	counter_foreach_fd(fd, counter) {
		if (!selector->filter || !ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, selector->filter))
			continue;
		counter_close(counter);
		return error_new("the kernel refused the filter '%s' for %s. Its fields are in the "
				 "tracepoint's format file in tracefs.",
				 selector->filter, selector->name);
	}
	return NULL;
}

/* Returns errno, or 0. */
static int open_all(struct counter *counter, const struct target *target,
		    const struct counter *leader)
{
	size_t count = target->cpus.count * target->threads.count;
	const struct selector *selector = counter->selector;
	AUTO_CLOSE int cgroup = selector->cgroup_path ? open(selector->cgroup_path,
							     O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
							-1;
	unsigned long flags =
		PERF_FLAG_FD_CLOEXEC | (selector->cgroup_path ? PERF_FLAG_PID_CGROUP : 0);
	int none_opened = ENODEV;

	counter->cpu_count = target->cpus.count;
	counter->thread_count = target->threads.count;
	counter->fds = memset(NEW_ARRAY(int, count), -1, count * sizeof(int));
	for (size_t i = 0; i < count; i++) {
		int cpu = target->cpus.items[i / counter->thread_count];
		int tid = target->threads.items[i % counter->thread_count].tid;
		int group = leader ? leader->fds[i] : -1;

		if (!selector_runs_on(counter->selector, cpu) || (leader && group < 0))
			continue;
		counter->fds[i] =
			(int)syscall(SYS_perf_event_open, &selector->attr,
				     selector->cgroup_path ? cgroup : tid, cpu, group, flags);
		if (counter->fds[i] >= 0)
			none_opened = 0;
		else if (!has_gone(cpu, target))
			return errno;
		else if (none_opened)
			none_opened = errno;
	}
	return none_opened;
}

/* Gives up one thing that an older kernel or a simpler PMU may lack, the newest first. */
static bool drop_a_feature(struct selector *selector)
{
	struct perf_event_attr *attr = &selector->attr;

	if (selector->most_precise && attr->precise_ip)
		attr->precise_ip--;
	else if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
		attr->inherit = 0;
	else if (attr->read_format & PERF_FORMAT_LOST)
		attr->read_format &= ~(u64)PERF_FORMAT_LOST;
	else if (attr->build_id)
		attr->build_id = 0;
	else if (attr->ksymbol)
		attr->ksymbol = attr->bpf_event = 0;
	else if (attr->exclude_guest && !selector->guest_given)
		attr->exclude_guest = 0;
	else
		return false;
	return true;
}

static bool is_refusal(int number)
{
	return number == EACCES || number == EPERM;
}

static struct error *explain_refusal(struct error *error, const struct host *host,
				     const struct target *target, const struct selector *selector)
{
	int paranoid = host_setting(host, "perf_event_paranoid", 2);
	int needed = target->whole_cpus ? 0 : selector->attr.exclude_kernel ? 2 : 1;
	const char *what = target->whole_cpus ? "whole CPUs (-a, -C)" :
			   needed == 1	      ? "the kernel" :
						"your own programs";

	if (paranoid > needed && geteuid())
		return error_advise(
			error,
			"kernel.perf_event_paranoid is %d, and measuring %s needs %d or less.\n"
			"Run `sudo sysctl kernel.perf_event_paranoid=%d`, or run sear as root or "
			"with CAP_PERFMON.",
			paranoid, what, needed, needed);
	if (target->attached && geteuid())
		return error_advise(
			error,
			"kernel.perf_event_paranoid (%d) allows this only for a process that you "
			"could debug.\n"
			"Run sear as the process's owner, as root, or with CAP_PERFMON.",
			paranoid);
	return error_advise(
		error,
		"kernel.perf_event_paranoid is %d. This needs CAP_PERFMON, and a seccomp or "
		"security policy that\n"
		"allows perf_event_open. %s a container, add --cap-add PERFMON.",
		paranoid, geteuid() ? "Run sear as root; in" : "In");
}

static struct error *explain(int number, const struct host *host, const struct target *target,
			     const struct selector *selector)
{
	const struct perf_event_attr *attr = &selector->attr;
	int max_rate = host_setting(host, "perf_event_max_sample_rate", 0);

	errno = number;
	struct error *error = error_system("the kernel refused the event %s", selector->name);
	if (is_refusal(number))
		return explain_refusal(error, host, target, selector);
	if (number == EMFILE || number == ENFILE)
		return error_advise(
			error,
			"Each event takes %zu file descriptors. Raise the hard limit on open files "
			"(`ulimit -Hn`), or name fewer events, CPUs or threads.",
			target->cpus.count * target->threads.count);
	if (number == ESRCH)
		return error_advise(error, "The process has ended.");
	if (number == ENOSYS)
		return error_advise(error, "This kernel or sandbox has no perf_event_open. Use a "
					   "kernel built with CONFIG_PERF_EVENTS.");
	if (number == EOVERFLOW)
		return error_advise(error, "The stack depth is above kernel.perf_event_max_stack. "
					   "Ask for fewer frames, or raise it with sysctl.");
	if (number == EINVAL && attr->freq && max_rate && attr->sample_freq > (u64)max_rate)
		return error_advise(error,
				    "The frequency is above kernel.perf_event_max_sample_rate, "
				    "which is %d. Lower it, or raise that with sysctl.",
				    max_rate);
	if (number == EBUSY || number == ENOSPC)
		return error_advise(error, "Its counter is in use. Stop the other profiler or "
					   "debugger, or name fewer events.");
	if (attr->branch_sample_type)
		return error_advise(
			error,
			"Branch records need a PMU that keeps them, such as Intel's LBR, and a "
			"hardware event; most virtual machines have neither. For stacks, use -g.");
	if (selector->uncore && !target->whole_cpus)
		return error_advise(error,
				    "It counts for a whole package, not for a process. Add -a.");
	if (attr->precise_ip && number != ENOENT)
		return error_advise(
			error,
			"The PMU may not sample this precisely. Use fewer p modifiers, or P.");
	if (number == EINVAL)
		return error_advise(error, "It does not support these settings, or does not fit in "
					   "its group. Try it alone and without modifiers.");
	return error_advise(error, "It is not supported on this machine; most virtual machines "
				   "have no hardware counters. Use -e cpu-clock.");
}

struct error *counter_open(struct counter *counter, const struct host *host,
			   const struct target *target, struct selector *selector,
			   const struct counter *leader)
{
	*counter = (struct counter){ .selector = selector };
	if (selector->cgroup_path && !file_exists(selector->cgroup_path))
		return error_new(
			"there is no cgroup %s. Name it relative to the root of the hierarchy.",
			selector->cgroup_path);
	if (selector->most_precise)
		selector->attr.precise_ip = 3;

	struct perf_event_attr wanted = selector->attr;
	for (;;) {
		int number = open_all(counter, target, leader);

		if (!number)
			return set_filter(counter);
		counter_close(counter);
		if (is_refusal(number) && !selector->attr.exclude_kernel &&
		    !selector->levels_given && !target->whole_cpus) {
			selector_keep_to_user(selector);
			wanted.exclude_kernel = wanted.exclude_hv = 1;
			counter->kept_to_user = true;
		} else if (is_refusal(number) && selector->attr.exclude_kernel &&
			   !selector->attr.exclude_callchain_kernel &&
			   selector->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
			/* Newer kernels want this said outright by a user who may not see the
			 * kernel. */
			selector->attr.exclude_callchain_kernel = 1;
		} else if ((number != EINVAL && number != EOPNOTSUPP) ||
			   !drop_a_feature(selector)) {
			selector->attr = wanted;
			selector->attr.precise_ip = selector->most_precise ? 0 : wanted.precise_ip;
			return explain(number, host, target, selector);
		}
	}
}

void counter_close(struct counter *counter)
{
	counter_foreach_fd(fd, counter)
		close(*fd);
	free(counter->fds);
	counter->fds = NULL;
}

void counter_enable(const struct counter *counter, bool enable)
{
	counter_foreach_fd(fd, counter)
		ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

u64 counter_id(int fd)
{
	u64 id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

bool counter_is_unsupported(const struct error *error)
{
	return error->number == ENOENT || error->number == ENODEV || error->number == ENXIO ||
	       error->number == EOPNOTSUPP || error->number == EINVAL;
}
