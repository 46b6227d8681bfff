/* Like a server: two callers take turns through one helper with a 64 KiB buffer, and then it idles.
 * Right: hot_a only ever under caller_a, and hot_b only under caller_b. A cut stack is a nuisance;
 * the other caller is a lie. */
#include "spin.h"
#include <string.h>
#include <unistd.h>

static void (*volatile work)(void);

KEEP void hot_a(void){ SPIN(0.005) } KEEP void hot_b(void){ SPIN(0.001) }

KEEP void helper(void)
{
	char buffer[64 * 1024];
	memset(buffer, 0, sizeof(buffer));
	__asm__ volatile("" ::"r"(buffer) : "memory");
	work();
	NOT_TAIL();
}

KEEP void caller_a(void)
{
	work = hot_a;
	helper();
	NOT_TAIL();
}
KEEP void caller_b(void)
{
	work = hot_b;
	helper();
	NOT_TAIL();
}

KEEP void handle(void)
{
	volatile char request[512];
	request[0] = 0;
	caller_a();
	caller_b();
	request[1] = request[0];
}

int main(void)
{
	for (int i = 0; i < 200; i++) {
		handle();
		usleep(10000);
	}
}
