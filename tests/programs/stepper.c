/* Runs a command one instruction at a time, and prints the address of each. x86-64 only. */
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t child = argc > 1 ? fork() : -1;
	struct user_regs_struct registers;
	int status;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[1], argv + 1);
		_exit(1);
	}
	while (child > 0 && waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		ptrace(PTRACE_GETREGS, child, NULL, &registers);
		printf("%llx\n", registers.rip);
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
	}
	return child < 0;
}
