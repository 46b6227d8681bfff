/* Every stack of hot() is hot, 600 x level, main: about 160 KiB, more than one stack copy holds. */
#include "spin.h"
KEEP void hot(void){ SPIN_BRIEFLY() } KEEP void level(int n)
{
	volatile char pad[256];
	pad[0] = 0;
	if (n > 1)
		level(n - 1);
	else
		hot();
	pad[1] = pad[0];
}
int main(void)
{
	level(600);
	NOT_TAIL();
}
