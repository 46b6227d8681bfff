#include "cmd/process.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LEAST_NICE (-20)
#define SHORTEST_TURN (100 * NS_PER_US)

/* Signal handlers need these. */
static int status_of_failure = 1;
static void (*volatile restore_terminal)(void);
static struct sigaction earlier_actions[NSIG];

static _Noreturn void die(const char *message)
{
	if (restore_terminal)
		restore_terminal();
	file_write_all(STDERR_FILENO, message, strlen(message));
	_exit(status_of_failure);
}

/* Binaries are mapped, so one that shrinks while we read it shows as a bus error. */
static void report_bus_error(UNUSED int signal)
{
	die("sear: a binary was cut short while it was being read. Run the command again.\n");
}

static void report_crash(int signal)
{
	if (library_blamed())
		die(library_blamed());
	sigaction(signal, &earlier_actions[signal], NULL);
	raise(signal);
}

void process_prepare(void)
{
	static const int crashes[] = { SIGSEGV, SIGFPE, SIGABRT };

	/* Blocks of records come and go all the time; giving each back to the kernel costs page
	 * faults. */
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * MIB);
	mallopt(M_TOP_PAD, MIB);
	set_fatal_handler(die);
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = report_bus_error }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &(struct sigaction){ .sa_handler = report_crash },
			  &earlier_actions[crashes[i]]);
}

u64 process_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }))
		return 0;
	return limit.rlim_cur;
}

void before_dying(void (*restore)(void))
{
	restore_terminal = restore;
}

void set_failure_status(int status)
{
	status_of_failure = status;
}

int failure_status(void)
{
	return status_of_failure;
}

static bool take_real_time(int priority)
{
	return !sched_setscheduler(0, SCHED_FIFO,
				   &(struct sched_param){ .sched_priority = priority });
}

struct error *priority_check(int real_time)
{
	int policy = sched_getscheduler(0);
	struct sched_param usual = { 0 };

	sched_getparam(0, &usual);
	if (!take_real_time(real_time))
		return error_advise(
			error_system("cannot take the real-time priority %d", real_time),
			"It is from 1 to 99, and needs root or `ulimit -r`.");
	sched_setscheduler(0, policy, &usual);
	return NULL;
}

/* Anyone may ask for that. It gives no more CPU time, but from Linux 6.12 on it comes sooner. */
static void take_short_turns(void)
{
	/* The kernel's sched_attr, whose header does not go with the C library's. */
	struct {
		u32 size, policy;
		u64 flags;
		s32 nice;
		u32 priority;
		u64 runtime, deadline, period;
	} wanted = { sizeof(wanted), SCHED_OTHER, .nice = getpriority(PRIO_PROCESS, 0),
		     .runtime = SHORTEST_TURN };

	if (sched_getscheduler(0) == SCHED_OTHER)
		syscall(SYS_sched_setattr, 0, &wanted, 0);
}

void priority_raise(int real_time)
{
	/* Beside thousands of busy threads, an equal share is too little to empty the rings.
	 * Without the privilege this fails: see capture/relief.h. */
	if (real_time)
		take_real_time(real_time);
	else if (getpriority(PRIO_PROCESS, 0) <= 0)
		setpriority(PRIO_PROCESS, 0, LEAST_NICE);
	take_short_turns();
}

struct priority priority_now(void)
{
	struct sched_param parameters = { 0 };

	sched_getparam(0, &parameters);
	return (struct priority){ sched_getscheduler(0), parameters.sched_priority,
				  getpriority(PRIO_PROCESS, 0) };
}

void priority_restore(struct priority priority)
{
	sched_setscheduler(0, priority.policy,
			   &(struct sched_param){ .sched_priority = priority.real_time });
	setpriority(PRIO_PROCESS, 0, priority.nice);
}
