/* A few functions with shared callees and recursion, and some time in the kernel. */
#include <unistd.h>

#include "spin.h"

#define WORK(units) SPIN_FOR((units)*2000000UL)

KEEP void leaf(void){ WORK(4) }

KEEP void middle(void)
{
	WORK(2) leaf();
	NOT_TAIL();
}

KEEP void outer(void)
{
	WORK(1) middle();
	leaf();
	NOT_TAIL();
}

KEEP void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	WORK(1)
}

int main(void)
{
	outer();
	middle();
	recurse(2);
	for (int i = 0; i < 20000; i++)
		getppid();
}
