/* Works on a stack that makecontext set up. Right: hot, called by fiber, and not marked as cut:
 * the fiber's entry is the outermost frame. */
#include "spin.h"
#include <stdlib.h>
#include <ucontext.h>

KEEP void hot(void){ SPIN_BRIEFLY() } KEEP void fiber(void)
{
	hot();
	NOT_TAIL();
}

int main(void)
{
	ucontext_t home, away;
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	away.uc_link = &home;
	makecontext(&away, fiber, 0);
	swapcontext(&home, &away);
}
