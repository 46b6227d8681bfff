#include "cmd/signals.h"

#include "base/text.h"

#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

bool signal_ends_process(int number)
{
	static const int endings[] = { SIGHUP,	SIGINT,	 SIGQUIT,   SIGUSR1,   SIGUSR2,
				       SIGPIPE, SIGALRM, SIGTERM,   SIGSTKFLT, SIGXCPU,
				       SIGXFSZ, SIGPROF, SIGVTALRM, SIGIO,     SIGPWR };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (number == endings[i])
			return true;
	return number >= SIGRTMIN && number <= SIGRTMAX;
}

/* One that we were told to ignore, as a hang-up under nohup, is not meant for us. But a shell has
 * all its background jobs ignore SIGINT, and scripts stop them with it. */
static bool means_stop(int number)
{
	struct sigaction action;

	return number == SIGINT || number == SIGTERM ||
	       (signal_ends_process(number) && !sigaction(number, NULL, &action) &&
		action.sa_handler == SIG_DFL);
}

struct error *signals_watch(struct signal_watch *watch, bool takes_nudges)
{
	sigset_t events;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&events);
	sigemptyset(&watch->stopping);
	sigaddset(&events, SIGCHLD);
	for (int number = 1; number < NSIG; number++)
		if (number == SIGUSR2 && takes_nudges)
			sigaddset(&events, number);
		else if (means_stop(number))
			sigaddset(&watch->stopping, number);
	watch->stops = signalfd(-1, &watch->stopping, SFD_CLOEXEC | SFD_NONBLOCK);
	watch->events = signalfd(-1, &events, SFD_CLOEXEC | SFD_NONBLOCK);
	if (watch->stops < 0 || watch->events < 0)
		return error_advise(error_system("cannot watch for signals"), "Raise `ulimit -n`.");
	sigprocmask(SIG_BLOCK, &watch->stopping, NULL);
	sigprocmask(SIG_BLOCK, &events, NULL);
	watch->active = true;
	return NULL;
}

void signals_stop_watching(const struct signal_watch *watch)
{
	struct signalfd_siginfo info;

	while (read(watch->stops, &info, sizeof(info)) == sizeof(info))
		continue;
	sigprocmask(SIG_UNBLOCK, &watch->stopping, NULL);
}

static void only_interrupt(UNUSED int signal)
{
}

static void change_mask(int how, int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	pthread_sigmask(how, &one, NULL);
}

void signals_prepare_tracer(int waking)
{
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
		  NULL);
	sigaction(waking, &(struct sigaction){ .sa_handler = only_interrupt }, NULL);
	change_mask(SIG_UNBLOCK, waking);
}

void signals_hold_suspension(bool hold)
{
	change_mask(hold ? SIG_BLOCK : SIG_UNBLOCK, SIGTSTP);
}

struct spared_interrupt interrupt_spare(const char *path)
{
	struct sigaction once = { .sa_handler = only_interrupt, .sa_flags = (int)SA_RESETHAND };
	struct spared_interrupt interrupt = { 0 };
	struct stat status;

	if (!(text_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) &&
	    !S_ISREG(status.st_mode))
		interrupt.spared = !sigaction(SIGINT, &once, &interrupt.earlier);
	return interrupt;
}

void interrupt_restore(const struct spared_interrupt *interrupt)
{
	if (interrupt->spared)
		sigaction(SIGINT, &interrupt->earlier, NULL);
}
