/* The worst case for a heap profiler: little but small allocations, and then a leak. */
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void replaces(int count, size_t size)
{
	while (count--)
		free(block = malloc(size));
}

static __attribute__((noinline)) void loses(int count, size_t size)
{
	while (count--)
		block = malloc(size);
}

int main(void)
{
	replaces(10000000, 64);
	loses(1000, 64000);
	return !block;
}
