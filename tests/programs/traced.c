/* A short run with direct and indirect calls, recursion, a library call and a system call. */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static volatile int sink;

KEEP void leaf(void)
{
	sink++;
}

KEEP void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		leaf();
	NOT_TAIL();
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

int main(void)
{
	void (*volatile indirect)(void) = leaf;
	int numbers[] = { 3, 1, 2 };

	descend(2);
	indirect();
	qsort(numbers, 3, sizeof(int), compare);
	sink += getppid();
	descend(80);
	return 0;
}
