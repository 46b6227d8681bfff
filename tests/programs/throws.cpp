// Throws without end. While it does, the callers are thrower, passer and catcher, in that order.
#include <ctime>

#define KEEP extern "C" __attribute__((noipa))

KEEP void thrower()
{
	throw 1;
}

KEEP void passer()
{
	thrower();
	asm volatile("");
}

KEEP void catcher()
{
	try {
		passer();
	} catch (int) {
	}
}

int main()
{
	while (clock() < CLOCKS_PER_SEC * 4 / 10)
		for (int i = 0; i < 1000; i++)
			catcher();
}
