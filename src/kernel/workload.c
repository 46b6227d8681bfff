#include "kernel/workload.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/tracee.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define GRACE_MS 2000

static _Noreturn void wait_and_exec(const struct host *host, int channel, char *const *argv,
				    struct workload_setting setting)
{
	struct rlimit files;
	sigset_t none;
	char go;

	prctl(PR_SET_NAME, WORKLOAD_WAITING_NAME);
	if (setting.variable)
		putenv(setting.variable);
	if (setting.output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_CANNOT_RUN);
	/* What the command has arranged is for sear alone. */
	if (host->workload_file_limit && !getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ host->workload_file_limit, files.rlim_max });
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], argv);

	int number = errno;
	file_write_all(channel, &number, sizeof(number));
	_exit(number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static struct error *cannot_run(const char *name, int number)
{
	errno = number;
	return error_advise(
		error_system("cannot run %s", name),
		"Check its name and permissions; a program in this directory is ./NAME.");
}

/* A mistyped command is caught here, before it has cost the user an earlier recording. */
static bool can_be_found(const char *name)
{
	AUTO_FREE char *path = workload_find(name);

	return path || (!strchr(name, '/') && (!getenv("PATH") || file_exists(name)));
}

char *workload_find(const char *name)
{
	SCOPED(text_vector_free) text_vector directories = { 0 };
	const char *search = getenv("PATH");

	if (strchr(name, '/'))
		return file_exists(name) ? copy_text(name) : NULL;
	text_split(search ?: "", ":", &directories);
	vector_foreach(directory, &directories) {
		AUTO_FREE char *path = format_text("%s/%s", *directory, name);

		if (file_exists(path))
			return copy_text(path);
	}
	return NULL;
}

struct error *workload_fork(struct workload *workload, const struct host *host, char *const *argv,
			    struct workload_setting setting)
{
	int ends[2];

	if (!can_be_found(argv[0])) {
		workload->status = W_EXITCODE(EXIT_NOT_FOUND, 0);
		return cannot_run(argv[0], ENOENT);
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system("cannot start %s", argv[0]);
	AUTO_CLOSE int childs_end = ends[1];
	int pid = fork();
	if (pid <= 0)
		close_scoped(&ends[0]);
	if (pid < 0)
		return error_system("cannot start %s", argv[0]);
	if (!pid)
		wait_and_exec(host, childs_end, argv, setting);
	*workload = (struct workload){ .pid = pid, .name = argv[0], .channel = ends[0] };
	return NULL;
}

static u64 nanoseconds(struct timeval time)
{
	return (u64)time.tv_sec * NS_PER_SECOND + (u64)time.tv_usec * NS_PER_US;
}

static bool reap(struct workload *workload, int options)
{
	struct rusage usage = { 0 };

	if (workload->pid &&
	    TEMP_FAILURE_RETRY(wait4(workload->pid, &workload->status, options, &usage))) {
		workload->pid = 0;
		workload->user_time = nanoseconds(usage.ru_utime);
		workload->system_time = nanoseconds(usage.ru_stime);
	}
	return !workload->pid;
}

struct error *workload_start(struct workload *workload)
{
	int number = 0;

	/* The channel closes when exec succeeds, and carries errno when it fails. */
	send(workload->channel, "", 1, MSG_NOSIGNAL);
	bool failed = TEMP_FAILURE_RETRY(read(workload->channel, &number, sizeof(number))) ==
		      sizeof(number);
	close_scoped(&workload->channel);
	if (!failed)
		return NULL;
	reap(workload, 0);
	return cannot_run(workload->name, number);
}

struct error *workload_run(struct workload *workload, const struct signal_watch *signals)
{
	struct pollfd fds[] = { { .fd = signals->stops, .events = POLLIN },
				{ .fd = signals->events, .events = POLLIN } };
	bool was_stopped = signal_watch_stop(signals);

	TRY(workload_start(workload));
	if (was_stopped)
		reap(workload, 0);
	while (!workload_take_signals(workload, signals) && !workload_has_ended(workload))
		poll(fds, ARRAY_SIZE(fds), -1);
	workload_stop(workload);
	return NULL;
}

bool workload_has_ended(struct workload *workload)
{
	return !workload->pid || (tracee_has_ended(workload->pid) && reap(workload, WNOHANG));
}

void workload_stop(struct workload *workload)
{
	if (workload_has_ended(workload))
		return;
	close_scoped(&workload->channel);
	workload->stopped = true;
	kill(workload->pid, SIGTERM);
	for (int waited = 0; waited < GRACE_MS && !workload_has_ended(workload); waited++)
		usleep(1000);
	if (workload->pid)
		kill(workload->pid, SIGKILL);
	reap(workload, 0);
}

bool workload_take_signals(struct workload *workload, const struct signal_watch *signals)
{
	workload->nudged |= signal_watch_take_events(signals);
	workload->interrupted_by = signal_watch_stop(signals);
	return workload->interrupted_by;
}

int workload_exit_code(const struct workload *workload)
{
	if (workload->stopped)
		return workload->interrupted_by ? 128 + workload->interrupted_by : 0;
	return WIFSIGNALED(workload->status) ? 128 + WTERMSIG(workload->status) :
					       WEXITSTATUS(workload->status);
}
