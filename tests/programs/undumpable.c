/* Preloaded, it keeps others from reading the program's memory. */
#include <sys/prctl.h>

__attribute__((constructor)) static void hide(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}
