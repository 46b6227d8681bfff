#include "cmd/pager.h"

#include "base/file.h"
#include "base/text.h"
#include "cmd/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* The standard streams belong to the whole process, and a signal handler needs this. */
static struct {
	char *command;
	pid_t pid;
} pager;

static void wait_for_pager(void)
{
	if (!pager.pid)
		return;
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	TEMP_FAILURE_RETRY(waitpid(pager.pid, NULL, 0));
	pager.pid = 0;
}

/* The pager has the terminal, and must give it back before the shell asks for it. */
static void end_after_pager(int signal)
{
	wait_for_pager();
	raise(signal);
}

static void start_pager(void)
{
	posix_spawn_file_actions_t actions;
	struct sigaction earlier;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return;
	/* Leave if it fits the screen, keep colours, cut long lines, and leave the text behind. */
	setenv("LESS", "FRSX", 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (!posix_spawn(&pager.pid, "/bin/sh", &actions, NULL,
			 (char *[]){ "sh", "-c", pager.command, NULL }, environ)) {
		dup2(ends[1], STDOUT_FILENO);
		if (isatty(STDERR_FILENO))
			dup2(ends[1], STDERR_FILENO);
		for (int number = 1; number < NSIG; number++)
			if (signal_ends_process(number) && !sigaction(number, NULL, &earlier) &&
			    earlier.sa_handler != SIG_IGN)
				sigaction(number,
					  &(struct sigaction){ .sa_handler = end_after_pager,
							       .sa_flags = (int)SA_RESETHAND },
					  NULL);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
}

struct error *pager_prepare(const struct invocation *invocation, bool forced)
{
	AUTO_FREE char *key = format_text("pager.%s", invocation->name);
	const char *command = getenv("PERF_PAGER") ?: getenv("PAGER");
	enum choice wanted = forced ? CHOICE_YES : CHOICE_UNSET;

	TRY(config_choice(invocation, key, &wanted));
	if (!command && (file_exists("/usr/bin/less") || file_exists("/bin/less")))
		command = "less";
	if (wanted == CHOICE_NO || !isatty(STDOUT_FILENO) || !command || !*command ||
	    text_equal(command, "cat") || text_equal(getenv("TERM") ?: "dumb", "dumb"))
		return NULL;
	pager.command = copy_text(command);
	invocation->out->before_writing = start_pager;
	return NULL;
}

void pager_finish(void)
{
	wait_for_pager();
	free(pager.command);
	pager.command = NULL;
}

struct error *wants_color(const struct invocation *invocation, const char *option, bool *color)
{
	const char *refusal = getenv("NO_COLOR"), *when = option;

	config_default(invocation, "color.ui", &when);
	*color = when && !strcasecmp(when, "always");
	if (*color || (when && !strcasecmp(when, "never")))
		return NULL;
	if (option && *option && strcasecmp(option, "auto") != 0)
		return error_usage("--stdio-color is always, never or auto, not '%s'", option);
	if (!when || option || !config_parse_bool(when, color))
		*color = true;
	*color &= (option && !*option) || (isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
					   !text_equal(getenv("TERM") ?: "dumb", "dumb"));
	return NULL;
}
