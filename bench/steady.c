/* Eight functions of fixed work. The argument makes the first do so many percent more. */
#include <stdlib.h>

#include "../tests/programs/spin.h"

#define WORK(name)                                            \
	KEEP static long name(long steps)                     \
	{                                                     \
		unsigned long x = 1;                          \
		while (steps--)                               \
			x = (x ^ x >> 7) * 31 + __LINE__;     \
		NOT_TAIL(); /* or the calls leave the loop */ \
		return (long)x;                               \
	}

WORK(watched)
WORK(second)
WORK(third)
WORK(fourth)
WORK(fifth)
WORK(sixth)
WORK(seventh)
WORK(eighth)

int main(int argc, char **argv)
{
	long steps = atol(argv[1]) / 1000, more = argc > 2 ? atol(argv[2]) : 0, sum = 0;

	for (int round = 0; round < 1000; round++)
		sum += watched(steps * (100 + more) / 100) + second(steps) + third(steps / 2) +
		       fourth(steps / 3) + fifth(steps / 4) + sixth(steps / 8) +
		       seventh(steps / 16) + eighth(steps / 32);
	return sum == 1;
}
