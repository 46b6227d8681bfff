/* Every stack of hot() is hot, last_call, main. The call is the last instruction of last_call. */
#include <stdlib.h>

#include "spin.h"

KEEP _Noreturn void hot(void)
{
	SPIN_BRIEFLY() exit(0);
}

KEEP void last_call(void)
{
	hot();
}

int main(void)
{
	last_call();
}
