#include "cmd/tty.h"

#include "base/file.h"
#include "cmd/process.h"
#include "cmd/signals.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static struct {
	int fd;
	bool has_modes;
	struct termios modes;
	char farewell[256];
	size_t farewell_size;
	struct sigaction earlier[NSIG];
	volatile sig_atomic_t interrupted;
} guard;

static bool is_guarded(int number)
{
	return signal_ends_process(number) || number == SIGABRT || number == SIGSEGV ||
	       number == SIGFPE || number == SIGILL || number == SIGTRAP || number == SIGSYS;
}

static void restore(void)
{
	file_write_all(STDOUT_FILENO, guard.farewell, guard.farewell_size);
	if (guard.has_modes)
		tcsetattr(guard.fd, TCSANOW, &guard.modes);
}

static void release_signals(void)
{
	for (int number = 1; number < NSIG; number++)
		if (is_guarded(number))
			sigaction(number, &guard.earlier[number], NULL);
}

static void on_signal(int number)
{
	if (number == SIGINT && !guard.interrupted) {
		guard.interrupted = true;
		return;
	}
	release_signals();
	restore();
	raise(number);
}

void tty_guard(int fd)
{
	guard.fd = fd;
	/* A job in the background must leave the terminal to the one in front. */
	guard.has_modes = tcgetpgrp(fd) == getpgrp() && !tcgetattr(fd, &guard.modes);
	for (int number = 1; number < NSIG; number++)
		if (is_guarded(number) && !sigaction(number, NULL, &guard.earlier[number]) &&
		    (guard.earlier[number].sa_handler != SIG_IGN || number == SIGINT))
			sigaction(number, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	before_dying(restore);
}

static void set_farewell(const char *text)
{
	snprintf(guard.farewell, sizeof(guard.farewell), "%s", text);
	guard.farewell_size = strlen(guard.farewell);
}

void tty_take_keys(void)
{
	struct termios modes = guard.modes;

	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	if (guard.has_modes && tcgetpgrp(guard.fd) == getpgrp())
		tcsetattr(guard.fd, TCSANOW, &modes);
}

void tty_release(void)
{
	guard.farewell_size = 0;
	restore();
	before_dying(NULL);
	release_signals();
}

bool tty_is_interrupted(void)
{
	return guard.interrupted;
}

const struct terminal_guard tty_terminal_guard = { tty_guard, set_farewell, tty_release,
						   tty_is_interrupted };
