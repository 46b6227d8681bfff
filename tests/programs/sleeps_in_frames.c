/*
 * Sleeps under inner, outer and main, or with an argument under inner, sized and main. It is built
 * with frame pointers, which /proc does not give for a sleeping thread.
 */
#include <alloca.h>
#include <unistd.h>

#include "spin.h"

KEEP void inner(volatile char *buffer)
{
	usleep(300000);
	buffer[0] = 0;
}

KEEP void outer(void)
{
	volatile char buffer[200];

	inner(buffer);
}

/* One path leaves the stack pointer at a known distance from the frame, and the other does not. */
KEEP void sized(int size)
{
	volatile char buffer[8];

	inner(size > 1 ? alloca(size) : buffer);
}

int main(int argc, char **argv)
{
	if (argv[1])
		sized(argc * 50);
	else
		outer();
	NOT_TAIL();
}
