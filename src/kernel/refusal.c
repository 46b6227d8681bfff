#include "kernel/refusal.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/abilities.h"
#include "kernel/privilege.h"

#include <errno.h>
#include <unistd.h>

#define PLAIN_PERIOD 0x100000
#define ANY_THREAD BIT(21)

struct refused {
	int number;
	const struct host *host;
	const struct target *target;
	const struct selector *selector, *leader;
};

bool refusal_is_for_privilege(int number)
{
	return number == EACCES || number == EPERM;
}

/* Alone, and disabled. Some PMUs cannot tell guests apart, which counter_open() allows for. */
static bool opens(struct selector trial, bool on_whole_cpu, int cpu)
{
	trial.attr.disabled = 1;
	trial.attr.enable_on_exec = 0;
	trial.attr.exclude_guest &= trial.guest_given;

	AUTO_CLOSE int fd =
		selector_open(&trial, on_whole_cpu ? -1 : 0, on_whole_cpu ? cpu : -1, -1, 0);
	return fd >= 0;
}

static bool opens_on(const struct refused *refused, struct selector trial, bool whole_cpu)
{
	vector_foreach(cpu, &refused->target->cpus)
		if (selector_runs_on(&trial, *cpu))
			return opens(trial, whole_cpu,
				     *cpu >= 0	      ? *cpu :
				     trial.cpus.count ? *trial.cpus.items :
							0);
	return false;
}

static bool would_open(const struct refused *refused, struct selector trial)
{
	return opens_on(refused, trial, refused->target->whole_cpus);
}

bool refusal_is_for_group(const struct target *target, const struct selector *selector)
{
	return would_open(&(struct refused){ .target = target }, *selector);
}

enum pmu_ability refusal_try_plain(const struct selector *selector)
{
	struct selector trial = { .attr = { .type = selector->attr.type,
					    .config = selector->attr.config,
					    .config1 = selector->attr.config1,
					    .config2 = selector->attr.config2,
					    .exclude_kernel = 1,
					    .exclude_hv = 1 },
				  .own_code = selector->own_code };

	if (!opens(trial, false, -1))
		return PMU_NOTHING;
	trial.attr.sample_period = PLAIN_PERIOD;
	return opens(trial, false, -1) ? PMU_SAMPLES : PMU_COUNTS;
}

/* Intel's term "any" counts the core's other thread too, whoever runs there. */
static bool sees_whole_core(const struct refused *refused)
{
	const struct selector *selector = refused->selector;
	AUTO_FREE char *format = file_read_value("%s/bus/event_source/devices/%s/format/any",
						 refused->host->sysfs, selector->pmu ?: "cpu");

	return selector->attr.type == PERF_TYPE_RAW && format && selector->attr.config & ANY_THREAD;
}

static char *advise_on_privilege(const struct refused *refused)
{
	const struct target *target = refused->target;
	int paranoid = host_setting(refused->host, "perf_event_paranoid", 2);
	bool whole_core = sees_whole_core(refused);
	int needed = target->whole_cpus || whole_core	    ? 0 :
		     refused->selector->attr.exclude_kernel ? 2 :
							      1;
	const char *capability = privilege_capability(refused->host);
	const char *what = target->whole_cpus ? "whole CPUs (-a, -C)" :
			   whole_core	      ? "both threads of a core, as this event does," :
			   needed == 1	      ? "the kernel" :
						"your own programs";

	if (paranoid > needed && geteuid())
		return format_text(
			"kernel.perf_event_paranoid is %d, and measuring %s needs %d or less.\n"
			"Run `sudo sysctl kernel.perf_event_paranoid=%d`, or run sear as root or "
			"with CAP_%s.",
			paranoid, what, needed, needed, capability);
	if (target->attached && geteuid())
		return format_text(
			"kernel.perf_event_paranoid (%d) allows this only for a process that you "
			"could debug.\n"
			"Run sear as the process's owner, as root, or with CAP_%s.",
			paranoid, capability);
	return format_text(
		"kernel.perf_event_paranoid is %d. This needs CAP_%s, and a seccomp or security "
		"policy that\n"
		"allows perf_event_open. %s a container, add --cap-add %s.",
		paranoid, capability, geteuid() ? "Run sear as root; in" : "In", capability);
}

static char *advise_on_limits(const struct refused *refused)
{
	const struct perf_event_attr *attr = &refused->selector->attr;
	int max_rate = host_setting(refused->host, "perf_event_max_sample_rate", 0);

	switch (refused->number) {
	case EMFILE:
	case ENFILE:
		return format_text(
			"Each event takes %zu file descriptors. Raise the hard limit on open files "
			"(`ulimit -Hn`), or name fewer events, CPUs or threads.",
			refused->target->cpus.count * refused->target->threads.count);
	case ESRCH:
		return copy_text("The process has ended.");
	case ENOSYS:
		return copy_text(
			"This kernel or sandbox has no perf_event_open. Use a kernel built "
			"with CONFIG_PERF_EVENTS.");
	case EOVERFLOW:
		return copy_text("The stack depth is above kernel.perf_event_max_stack. Ask for "
				 "fewer frames, or raise it with sysctl.");
	case EBUSY:
	case ENOSPC:
		return copy_text("Its counter is in use. Stop the other profiler or debugger, or "
				 "name fewer events.");
	case ENODATA:
		return copy_text("This CPU samples loads only in a group with mem-loads-aux. `sear "
				 "mem record` sets that up.");
	default:
		break;
	}
	if (refused->number == EINVAL && attr->freq && max_rate &&
	    attr->sample_freq > (u64)max_rate)
		return format_text(
			"The frequency is above kernel.perf_event_max_sample_rate, which "
			"is %d. Lower it, or raise that with sysctl.",
			max_rate);
	return NULL;
}

/* On AMD, a precise event is handed to IBS. */
static bool goes_to_ibs(const struct refused *refused)
{
	const struct selector *selector = refused->selector;
	AUTO_FREE char *ibs =
		format_text("%s/bus/event_source/devices/ibs_op", refused->host->sysfs);

	return text_starts(selector->pmu ?: "", "ibs_") ||
	       (selector->attr.precise_ip && selector->attr.precise_ip < 3 &&
		attr_is(&selector->attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) &&
		file_exists(ibs));
}

static char *advise_on_target(const struct refused *refused)
{
	const struct selector *selector = refused->selector;
	const struct perf_event_attr *attr = &selector->attr;
	bool whole_cpus = refused->target->whole_cpus;

	if (!selector_runs_on_any(selector, &refused->target->cpus))
		return format_text("It runs on none of the chosen CPUs. Its first is CPU %d.",
				   *selector->cpus.items);
	if (selector->uncore && !whole_cpus)
		return copy_text("It counts for a whole package, not for a process. Add -a.");
	if (goes_to_ibs(refused) && (attr->exclude_kernel || attr->exclude_user))
		return format_text("AMD's IBS cannot keep user space and the kernel apart. %s.",
				   selector->levels_given ? "Leave out the modifiers u and k" :
							    privilege_for_sampling(refused->host));
	if (!whole_cpus && !would_open(refused, *selector) && opens_on(refused, *selector, true))
		return format_text("%s only whole CPUs, not a process. Add -a.",
				   goes_to_ibs(refused) ? "Before Linux 6.2, AMD's IBS samples" :
							  "Its PMU measures");
	return NULL;
}

static char *advise_on_precision(const struct refused *refused)
{
	struct selector trial = *refused->selector;

	while (trial.attr.precise_ip) {
		trial.attr.precise_ip--;
		if (!would_open(refused, trial))
			continue;
		if (trial.needs_precision && !trial.attr.precise_ip)
			return copy_text("Its samples have addresses only if they are precise, and "
					 "this PMU has no precise sampling. Most virtual machines "
					 "hide it. Try `sear mem record --page-faults`.");
		return format_text("The PMU has this event, but takes %s%.*s for it here. Use P, "
				   "which takes as much precision as there is.",
				   trial.attr.precise_ip ? "at most the modifier " :
							   "no p modifier",
				   (int)trial.attr.precise_ip, "pp");
	}
	return NULL;
}

static char *advise_on_settings(const struct refused *refused)
{
	const struct selector *selector = refused->selector;
	const struct perf_event_attr *attr = &selector->attr;
	struct selector unfiltered = *selector;

	unfiltered.attr.exclude_user = unfiltered.attr.exclude_kernel = 0;
	unfiltered.attr.exclude_hv = unfiltered.attr.exclude_idle = 0;
	unfiltered.attr.exclude_host = unfiltered.guest_given = false;
	if (selector->topdown == TOPDOWN_SHARE &&
	    (attr->sample_period || (refused->leader && refused->leader->attr.sample_period)))
		return copy_text(
			"A top-down share can be counted, but not sampled. Use `sear stat`, "
			"or read it in a group such as '{cycles,topdown-retiring}:S'.");
	if (refused->leader && refusal_is_for_group(refused->target, selector))
		return format_text("It does not fit in the group of %s. Use smaller groups.",
				   refused->leader->name);
	if (attr->branch_sample_type)
		return copy_text(
			"Branch records need a PMU that keeps them, such as Intel's LBR, and a "
			"hardware event; most virtual machines have neither. For stacks, use -g.");
	if (would_open(refused, unfiltered))
		return copy_text("Its PMU cannot leave anything out. Use it without modifiers.");
	if (attr->sample_period && refusal_try_plain(selector) == PMU_COUNTS)
		return copy_text("Its PMU counts it, but cannot sample. Use `sear stat`, or -e "
				 "cpu-clock.");
	if (refused->number == EINVAL || refusal_try_plain(selector) != PMU_NOTHING)
		return copy_text("It does not support these settings. Try it alone and without "
				 "modifiers.");
	return copy_text("It is not supported on this machine; most virtual machines have no "
			 "hardware counters. Use -e cpu-clock.");
}

static char *advise_on_kernel(const struct refused *refused)
{
	const char *missing = abilities_missing(refused->selector);

	return missing ? format_text("%s. Leave it out.", missing) : NULL;
}

struct error *refusal_explain(int number, const struct host *host, const struct target *target,
			      const struct selector *selector, const struct selector *leader)
{
	static char *(*const advisers[])(
		const struct refused *) = { advise_on_limits, advise_on_kernel, advise_on_target,
					    advise_on_precision, advise_on_settings };
	struct refused refused = { number, host, target, selector, leader };
	AUTO_FREE char *advice =
		refusal_is_for_privilege(number) ? advise_on_privilege(&refused) : NULL;

	for (size_t i = 0; !advice; i++)
		advice = advisers[i](&refused);
	errno = number;
	return error_advise(error_system("the kernel refused the event %s", selector->name), "%s",
			    advice);
}
