/*
 * Runs a command one instruction at a time, and prints the address of each and the bytes there.
 * At its end it copies the command's mappings to standard error. x86-64 only.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy_mappings(pid_t child)
{
	char line[4096];

	snprintf(line, sizeof(line), "/proc/%d/maps", child);
	FILE *maps = fopen(line, "r");
	while (maps && fgets(line, sizeof(line), maps))
		fputs(line, stderr);
	if (maps)
		fclose(maps);
}

/* A step that must wake another CPU takes several times as long. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char **argv)
{
	stay_on_this_cpu();

	pid_t child = argc > 1 ? fork() : -1;
	struct user_regs_struct registers;
	int status;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[1], argv + 1);
		_exit(1);
	}
	for (int steps = 0; child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status);
	     steps++) {
		if (!steps)
			ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACEEXIT);
		ptrace(PTRACE_GETREGS, child, NULL, &registers);
		if (status >> 16 == PTRACE_EVENT_EXIT)
			copy_mappings(child);
		else
			printf("%llx %016lx\n", registers.rip,
			       __builtin_bswap64(
				       ptrace(PTRACE_PEEKTEXT, child, registers.rip, NULL)));
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
	}
	return child < 0;
}
