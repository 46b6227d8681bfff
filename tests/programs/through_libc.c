/* Every stack of hot() passes through qsort, which has no frame pointers, to sorter and main. */
#include "spin.h"
#include <stdlib.h>
KEEP int hot(const void *a, const void *b)
{
	SPIN_BRIEFLY() return a < b;
}
KEEP void sorter(void)
{
	int v[2] = { 1, 2 };
	qsort(v, 2, sizeof *v, hot);
	NOT_TAIL();
}
int main(void)
{
	sorter();
	NOT_TAIL();
}
