/* Every stack of hot() passes from a stack for signals, through the signal frame, to raiser and
 * main. */
#include <signal.h>

#include "spin.h"

static char memory[1 << 16];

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
	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, 0);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = hot, .sa_flags = SA_ONSTACK }, 0);
	raiser();
	NOT_TAIL();
}
