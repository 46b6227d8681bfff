/* Every stack of hot() passes through the signal frame to raiser and main. */
#include "spin.h"
#include <signal.h>
KEEP void hot(int sig)
{
	(void)sig;
	SPIN_BRIEFLY()
}
KEEP void raiser(void)
{
	raise(SIGUSR1);
	NOT_TAIL();
}
int main(void)
{
	signal(SIGUSR1, hot);
	raiser();
	NOT_TAIL();
}
