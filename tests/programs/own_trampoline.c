/* As in_handler.c, but the handler returns through code without unwind rules, as with musl. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define HAS_RESTORER 0x04000000

__asm__(".text; nop; trampoline: movq $15, %rax; syscall");
void trampoline(void);

KEEP void hot(int signal)
{
	(void)signal;
	SPIN_BRIEFLY()
}

KEEP void raiser(void)
{
	raise(SIGUSR1);
	NOT_TAIL();
}

int main(void)
{
	unsigned long action[] = { (unsigned long)hot, HAS_RESTORER, (unsigned long)trampoline, 0 };

	syscall(SYS_rt_sigaction, SIGUSR1, action, 0, sizeof(long));
	raiser();
	NOT_TAIL();
}
