/* Most samples fall in prologues, epilogues, PLT stubs, libc and the vDSO. Every stack ends in
 * busy, main. */
#include <string.h>
#include <time.h>

#include "spin.h"

static char text[] = "x";

KEEP long tiny(long a, long b, long c)
{
	struct timespec now;
	long length = (long)strlen(text);

	if (a % 16 == 0)
		clock_gettime(CLOCK_MONOTONIC, &now);
	return length * a + b * c;
}

KEEP long busy(void)
{
	long sum = 0;

	for (long i = 0; i < 40000000; i++)
		sum += tiny(i, sum, i + 1);
	return sum;
}

int main(int argc, char **argv)
{
	text[0] = argv[argc - 1][0];
	busy();
	NOT_TAIL();
}
