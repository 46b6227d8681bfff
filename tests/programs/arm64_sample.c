/* Writes its own registers and stack from hot(), as a sample would have them: hot, middle, outer,
 * main. */
#include <alloca.h>
#include <unistd.h>

#include "spin.h"

static unsigned long registers[33], copy[512];
static char *top;

/* A leaf, so its return address is in the link register only. */
KEEP void hot(void)
{
#ifdef __aarch64__
	__asm__ volatile("str x29, [%0, 232]; str x30, [%0, 240]; mov x1, sp; str x1, [%0, 248]; "
			 "adr x1, .; str x1, [%0, 256]"
			 :
			 : "r"(registers)
			 : "x1", "memory");
#endif
	for (unsigned long i = 0; i < 512 && registers[31] + 8 * i < (unsigned long)top; i++)
		copy[i] = ((volatile unsigned long *)registers[31])[i];
}

KEEP void middle(int size)
{
	volatile char *buffer = alloca(size);

	buffer[0] = 0;
	hot();
	buffer[1] = buffer[0];
}

KEEP void outer(int size)
{
	middle(size);
	NOT_TAIL();
}

int main(int argc, char **argv)
{
	top = (char *)argv;
	outer(argc * 100);
	return write(1, registers, sizeof(registers)) < 0 || write(1, copy, sizeof(copy)) < 0;
}
