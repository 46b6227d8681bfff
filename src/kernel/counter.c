#include "kernel/counter.h"

#include "base/file.h"
#include "kernel/abilities.h"
#include "kernel/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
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
	unsigned long flags = selector->cgroup_path ? PERF_FLAG_PID_CGROUP : 0;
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
		counter->fds[i] = selector_open(selector, selector->cgroup_path ? cgroup : tid, cpu,
						group, flags);
		if (counter->fds[i] >= 0)
			none_opened = 0;
		else if (!has_gone(cpu, target))
			return errno;
		else if (none_opened)
			none_opened = errno;
	}
	return none_opened;
}

/* Whether the PMU may take the same event with other settings. AMD's answers ENOENT to a precise
 * event that IBS lacks. */
static bool may_be_the_settings(int number)
{
	return number == EINVAL || number == EOPNOTSUPP || number == ENOENT;
}

/* On AMD a precise event that includes guests goes to IBS, which has no branch records. Linux 6.1
 * does not refuse them there. */
static bool must_leave_guests_out(const struct selector *selector)
{
	return selector->attr.precise_ip && selector->attr.branch_sample_type;
}

/* Gives up one thing that a simpler PMU may lack. */
static bool ask_for_less(struct selector *selector)
{
	struct perf_event_attr *attr = &selector->attr;

	if (selector->most_precise &&
	    attr->precise_ip > (selector->needs_precision && attr->sample_period))
		attr->precise_ip--;
	else if (attr->exclude_guest && !selector->guest_given && !must_leave_guests_out(selector))
		attr->exclude_guest = 0;
	else
		return false;
	return true;
}

/* Gives errno, or 0. After a refusal the selector asks for all that it did. */
static int open_as_the_pmu_can(struct counter *counter, const struct target *target,
			       const struct counter *leader)
{
	struct selector *selector = counter->selector;
	struct perf_event_attr wanted = selector->attr;
	int number;

	if (selector->most_precise)
		selector->attr.precise_ip = 3;
	selector->attr.exclude_guest |= must_leave_guests_out(selector) && !selector->guest_given;
	while ((number = open_all(counter, target, leader))) {
		counter_close(counter);
		if (may_be_the_settings(number) && ask_for_less(selector))
			continue;
		selector->attr = wanted;
		if (selector->most_precise)
			selector->attr.precise_ip =
				selector->needs_precision && wanted.sample_period;
		break;
	}
	return number;
}

static bool leave_kernel_out(struct counter *counter, const struct target *target)
{
	struct selector *selector = counter->selector;
	struct perf_event_attr *attr = &selector->attr;

	if (!attr->exclude_kernel && !selector->levels_given && !target->whole_cpus) {
		selector_keep_to_user(selector);
		counter->kept_to_user = true;
		return true;
	}
	if (!attr->exclude_kernel || attr->exclude_callchain_kernel ||
	    !(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		return false;
	/* Newer kernels want this said outright by a user who may not see the kernel. */
	attr->exclude_callchain_kernel = 1;
	return true;
}

/* Before Linux 6.6, Arm's driver cannot be told which kind of core a generic event is for. */
static struct error *choose_code(struct selector *selector)
{
	unsigned state = selector->own_code.state;

	if (state == CODE_NOT_NEEDED || state == CODE_IN_USE || abilities_choose_core(selector))
		return NULL;
	if (state == CODE_KNOWN) {
		selector->own_code.state = CODE_IN_USE;
		return NULL;
	}
	errno = ENOENT;
	return error_advise(
		error_system("cannot open the event %s", selector->name),
		"On this kernel, one kind of core can only be asked for its own events. "
		"`sear list pmu` shows them.");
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
	TRY(choose_code(selector));
	for (int number; (number = open_as_the_pmu_can(counter, target, leader));)
		if (refusal_is_for_privilege(number) ?
			    !leave_kernel_out(counter, target) :
			    number != EINVAL || !abilities_adapt(selector))
			return refusal_explain(number, host, target, selector,
					       leader ? leader->selector : NULL);
	return set_filter(counter);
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
