/* Every stack of hot() is hot, 12 x level, main: 24 KiB of stack in all. */
#include "spin.h"
KEEP void hot(void){ SPIN_BRIEFLY() } KEEP void level(int n)
{
	volatile char pad[2048];
	pad[0] = 0;
	if (n > 1)
		level(n - 1);
	else
		hot();
	pad[1] = pad[0];
}
int main(void)
{
	level(12);
	NOT_TAIL();
}
