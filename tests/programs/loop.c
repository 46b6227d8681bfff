/* A hot loop with an inlined function, a call, a global, and a jump into another function. */
#include "spin.h"

#include <stdlib.h>

long total;

static inline long squared(long x)
{
	return x * x % 7;
}

KEEP long leaf(long x)
{
	return x ^ (x >> 3);
}

KEEP long passes_on(long x)
{
	return leaf(x + total);
}

KEEP long hot(long steps)
{
	long sum = 0;

	for (long i = 0; i < steps; i++) {
		sum += squared(i);
		if (sum & 1)
			total += passes_on(sum);
	}
	return sum;
}

int main(int argc, char **argv)
{
	return hot(argc > 1 ? strtol(argv[1], NULL, 10) : 50000000) == 1;
}
