/* A library for loader.c. Its builds differ in NAME and FRAME, and get the same addresses. */
#include "spin.h"

#ifndef NAME
#define NAME plugin
#define FRAME 8
#endif

KEEP void NAME(void)
{
	volatile char pad[FRAME];

	pad[0] = 0;
	SPIN_BRIEFLY()
	pad[1] = pad[0];
}

void entry(void)
{
	NAME();
	NOT_TAIL();
}
