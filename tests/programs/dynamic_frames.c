/* Every stack of hot() is hot, aligned, sized, untouched, main. The last leaves pages of its frame
 * unused. */
#include <alloca.h>

#include "spin.h"

static volatile int size = 3000;

KEEP void hot(volatile char *buffer)
{
	volatile char *own = alloca(size);

	own[0] = buffer[0];
	SPIN_BRIEFLY()
}

KEEP void aligned(int count)
{
	_Alignas(128) volatile char fixed[128];
	volatile char variable[count];

	fixed[0] = variable[0] = 0;
	hot(fixed);
	fixed[1] = variable[0];
}

KEEP void sized(int count)
{
	volatile char variable[count];

	variable[0] = 0;
	aligned(count);
	variable[1] = variable[0];
}

KEEP void untouched(void)
{
	volatile char large[200000];

	large[0] = 0;
	sized(size);
	large[1] = large[0];
}

int main(void)
{
	untouched();
	NOT_TAIL();
}
