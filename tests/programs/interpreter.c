/* hot() is called by an interpreter that jumps from one operation to the next through a table, and
 * whose first operation leads nowhere. */
#include "spin.h"

KEEP void hot(void){ SPIN_BRIEFLY() }

KEEP int interpret(const volatile unsigned char *code)
{
	static const void *const operations[] = { &&invalid, &&call, &&count, &&leave };
	int counted = 0;

	goto *operations[*code++];
invalid:
	__builtin_trap();
call:
	hot();
	goto *operations[*code++];
count:
	counted++;
	goto *operations[*code++];
leave:
	return counted;
}

int main(void)
{
	static const unsigned char code[] = { 2, 1, 3 };

	return interpret(code) != 1;
}
