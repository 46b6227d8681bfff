/* recursion DEPTH: does the same work in all, shared out among the levels. */
#include <stdlib.h>

#define STEPS 4000000000L

static volatile long sum;

__attribute__((noinline)) static void work(long steps)
{
	while (steps--)
		sum++;
}

__attribute__((noinline)) static void descend(long levels, long steps)
{
	work(steps);
	if (levels > 1)
		descend(levels - 1, steps);
	sum++;
}

int main(int count, char **words)
{
	long depth = count == 2 ? strtol(words[1], NULL, 10) : 0;

	if (depth < 1)
		return 1;
	descend(depth, STEPS / depth);
	return 0;
}
