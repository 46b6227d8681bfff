/*
 * from_a and from_b take turns, for so many iterations each, at a recursion that is too deep for a
 * stack copy and looks the same under both. Only the leaf tells: hot_a is never under from_b.
 */
#include <stdlib.h>

#include "spin.h"

static long iterations;
static void (*volatile leaf)(void);

KEEP void hot_a(void)
{
	for (volatile long i = 0; i < iterations; i++) {
	}
}

KEEP void hot_b(void)
{
	for (volatile long i = iterations; i > 0; i--) {
	}
}

KEEP void level(int n)
{
	volatile char pad[256];

	pad[0] = 0;
	if (n > 1)
		level(n - 1);
	else
		leaf();
	pad[1] = pad[0];
}

KEEP void from_a(void)
{
	leaf = hot_a;
	level(400);
	NOT_TAIL();
}

KEEP void from_b(void)
{
	leaf = hot_b;
	level(400);
	NOT_TAIL();
}

int main(int argc, char **argv)
{
	iterations = strtol(argv[argc - 1], NULL, 10);
	for (long done = 0; done < 600000000; done += 2 * iterations) {
		from_a();
		from_b();
	}
}
