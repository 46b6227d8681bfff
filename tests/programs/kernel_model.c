/*
 * Preloaded, it stands in for another kernel and its PMU driver. It refuses what they would, with
 * their errno, and opens a software event in place of what they would accept. tests/hardware.py
 * describes the machine in variables whose names start with MODEL_.
 *
 * Each event that opens adds a line to the file "opened". MODEL_COUNTS has words of the form
 * PMU:CONFIG=VALUE@PERCENT, which give an event's count and the share of the time that it ran.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS 6
#define MOST_FDS 1024
#define MOST_MEMBERS 32
#define SECOND 1000000000ULL
#define BIG_ARM 8
#define LITTLE_ARM 9
#define ATOM 10
#define IBS 11
#define SPE 12
#define SLOTS 0x400
#define ANY_THREAD 0x200000
#define L1_LOAD_MISSES 0x10000
#define LOADS 0x1cd
#define LOADS_AUX 0x8203

struct event {
	struct perf_event_attr attr;
	unsigned long long config, config3; /* the first without a PMU's type */
	struct event *leader, *members[MOST_MEMBERS];
	int pmu; /* 0 for a software event */
	int pid, cpu, member_count;
};

static struct event events[MOST_FDS];

static int setting(const char *name)
{
	const char *text = getenv(name);

	return text ? (int)strtol(text, NULL, 10) : 0;
}

/* 601 is Linux 6.1. */
static bool before(int release)
{
	return setting("MODEL_KERNEL") < release;
}

static bool has_driver(const char *name)
{
	return !strcmp(getenv("MODEL_DRIVER") ?: "", name);
}

__attribute__((constructor)) static void keep_to_this_process(void)
{
	unsetenv("LD_PRELOAD");
}

static int check_kernel(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	unsigned long long fields = attr->sample_type;

	if (event->config3 && before(603))
		return E2BIG;
	if ((attr->read_format & PERF_FORMAT_LOST && before(600)) ||
	    ((attr->build_id || fields & PERF_SAMPLE_WEIGHT_STRUCT) && before(512)) ||
	    (fields & (PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE) && before(511)) ||
	    ((attr->cgroup || fields & PERF_SAMPLE_CGROUP) && before(507)) ||
	    ((attr->ksymbol || attr->bpf_event) && before(501)))
		return EINVAL;
	if (setting("MODEL_PARANOID") > 2 || (setting("MODEL_PARANOID") && !attr->exclude_kernel))
		return EACCES;
	return attr->inherit && fields & PERF_SAMPLE_READ && before(612) ? EINVAL : 0;
}

static bool is_share(const struct event *event)
{
	return setting("MODEL_SLOTS") && event->pmu == PERF_TYPE_RAW &&
	       (event->config & ~0xf00ULL) == 0x8000;
}

static int check_room(const struct event *event)
{
	const struct event *leader = event->leader;
	int used = !is_share(event);

	for (int i = 0; leader && i < leader->member_count; i++) {
		const struct event *member = leader->members[i];

		if ((member->pmu && member->pmu != event->pmu) ||
		    (is_share(member) && member->config == event->config))
			return EINVAL;
		used += member->pmu && !is_share(member);
	}
	return used > setting("MODEL_COUNTERS") ? EINVAL : 0;
}

static int check_intel(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct event *leader = event->leader;

	if ((int)attr->precise_ip > setting("MODEL_PRECISE"))
		return EOPNOTSUPP;
	if (attr->precise_ip && !attr->sample_period)
		return EINVAL;
	if (event->config & ANY_THREAD && setting("MODEL_PARANOID"))
		return EACCES;
	if (event->pmu == ATOM && attr->type == PERF_TYPE_HW_CACHE &&
	    event->config == L1_LOAD_MISSES)
		return ENOENT;
	if (is_share(event) && (attr->sample_period || !leader || leader->config != SLOTS ||
				leader->attr.sample_period))
		return EINVAL;
	if (setting("MODEL_LOADS_AUX") && event->pmu == PERF_TYPE_RAW && event->config == LOADS &&
	    attr->sample_type & PERF_SAMPLE_DATA_SRC && (!leader || leader->config != LOADS_AUX))
		return ENODATA;
	return 0;
}

static int check_amd(struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event->pmu != IBS && attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (event->pmu != IBS && attr->precise_ip) {
		if (attr->type != PERF_TYPE_HARDWARE || event->config != PERF_COUNT_HW_CPU_CYCLES)
			return ENOENT;
		event->pmu = IBS;
	}
	if (event->pmu == IBS && (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
				  attr->exclude_guest || attr->exclude_host))
		return EINVAL;
	return event->pmu == IBS && event->pid != -1 && before(602) ? EINVAL : 0;
}

/* The second CPU is the small one of a hybrid machine. */
static int choose_pmu(struct event *event)
{
	bool is_arm = has_driver("arm"), is_hybrid = setting("MODEL_HYBRID");
	int big = is_arm ? BIG_ARM : PERF_TYPE_RAW, little = is_arm ? LITTLE_ARM : ATOM;
	int type = (int)event->attr.type;

	event->pmu = type;
	if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE) {
		int named = (int)(event->config >> PERF_PMU_TYPE_SHIFT);

		event->config &= PERF_HW_EVENT_MASK;
		if (named && before(513) && type == PERF_TYPE_HARDWARE)
			return EINVAL;
		if (named && !before(513) && is_arm && before(606))
			return ENOENT;
		event->pmu = named && !before(513)	  ? named :
			     is_hybrid && event->cpu == 1 ? little :
							    big;
	} else if (type == PERF_TYPE_RAW) {
		event->pmu = big;
	}
	if (event->pmu == (has_driver("amd") ? IBS : is_arm ? SPE : -1))
		return 0;
	if (event->pmu != big && (!is_hybrid || event->pmu != little))
		return ENOENT;
	return is_hybrid && event->cpu >= 0 && (event->pmu == little) != (event->cpu == 1) ?
		       ENOENT :
		       0;
}

static int check_driver(struct event *event)
{
	int refusal = choose_pmu(event);

	if (!refusal && event->attr.sample_period && setting("MODEL_NO_INTERRUPT"))
		refusal = EOPNOTSUPP;
	if (!refusal)
		refusal = has_driver("intel") ? check_intel(event) :
			  has_driver("amd")   ? check_amd(event) :
						0;
	return refusal ?: check_room(event);
}

static void log_event(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	FILE *log = fopen("opened", "ae");

	if (!log)
		return;
	fprintf(log, "%d %u %llu %llu %llu %d %llu %llu %d %lld\n", event->pmu, attr->type,
		event->config, attr->config1, event->config3, attr->precise_ip, attr->sample_type,
		attr->sample_period, event->cpu,
		event->leader ? (long long)event->leader->config : -1);
	fclose(log);
}

static int open_event(long (*real)(long, ...), void *const *words)
{
	int group = (int)(long)words[3];
	struct event event = { .pid = (int)(long)words[1],
			       .cpu = (int)(long)words[2],
			       .leader = group >= 0 && group < MOST_FDS ? &events[group] : NULL };

	memcpy(&event.attr, words[0], PERF_ATTR_SIZE_VER7);
	if (event.attr.size > PERF_ATTR_SIZE_VER7)
		memcpy(&event.config3, (char *)words[0] + PERF_ATTR_SIZE_VER7,
		       sizeof(event.config3));
	event.config = event.attr.config;

	struct perf_event_attr attr = event.attr;
	bool is_hardware = attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_TRACEPOINT &&
			   attr.type != PERF_TYPE_BREAKPOINT;
	int refusal = check_kernel(&event) ?: is_hardware ? check_driver(&event) : 0;

	if (refusal) {
		errno = refusal;
		return -1;
	}
	attr.size = PERF_ATTR_SIZE_VER7;
	if (is_hardware) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.precise_ip = 0;
		attr.sample_type &= ~(__u64)PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = 0;
	}

	int fd = (int)real(SYS_perf_event_open, &attr, words[1], words[2], words[3], words[4]);
	if (fd < 0 || fd >= MOST_FDS)
		return fd;
	events[fd] = event;

	struct event *leader = event.leader ?: &events[fd];
	if (leader->member_count < MOST_MEMBERS)
		leader->members[leader->member_count++] = &events[fd];
	log_event(&event);
	return fd;
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	void *words[ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_perf_event_open)
		return open_event(real, words);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Sets a value and its times from MODEL_COUNTS, if that has the event. */
static void set_count(const struct event *event, __u64 *value, __u64 *times)
{
	char key[64], *rest;

	snprintf(key, sizeof(key), " %d:%#llx=", event->pmu, event->config);

	const char *found = event->pmu ? strstr(getenv("MODEL_COUNTS") ?: "", key) : NULL;
	if (!found)
		return;
	*value = strtoull(found + strlen(key), &rest, 10);
	times[0] = SECOND;
	times[1] = SECOND / 100 * strtoull(rest + 1, NULL, 10);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t read(int fd, void *buffer, size_t size)
{
	ssize_t got = syscall(SYS_read, fd, buffer, size);
	const struct event *event = fd >= 0 && fd < MOST_FDS ? &events[fd] : NULL;
	__u64 *words = buffer;

	if (got <= 0 || !event || !(event->attr.read_format & PERF_FORMAT_TOTAL_TIME_RUNNING))
		return got;
	if (!(event->attr.read_format & PERF_FORMAT_GROUP))
		set_count(event, words, words + 1);
	else
		for (int i = 0; i < event->member_count; i++)
			set_count(event->members[i], words + 3 + 2 * (size_t)i, words + 1);
	return got;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int close(int fd)
{
	if (fd >= 0 && fd < MOST_FDS)
		events[fd].attr.read_format = 0;
	return (int)syscall(SYS_close, fd);
}
