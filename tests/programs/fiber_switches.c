/* Two fibers that take turns. All that is below one of them ends in the fiber's entry. */
#include <stdlib.h>
#include <ucontext.h>

#include "spin.h"

static ucontext_t home, away;

KEEP void fiber(void)
{
	swapcontext(&away, &home);
	NOT_TAIL();
}

int main(void)
{
	void *stack = malloc(1 << 16);

	for (int i = 0; i < 200000; i++) {
		getcontext(&away);
		away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = 1 << 16 };
		away.uc_link = &home;
		makecontext(&away, fiber, 0);
		swapcontext(&home, &away);
		swapcontext(&home, &away);
	}
}
