/* Two threads, first_thread and second_thread, run hot() for as many seconds as the argument says.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static volatile int done;

KEEP void hot(void)
{
	while (!done) {
	}
}

KEEP void *first_thread(void *unused)
{
	hot();
	NOT_TAIL();
	return unused;
}

KEEP void *second_thread(void *unused)
{
	hot();
	NOT_TAIL();
	return (char *)unused + 1;
}

int main(int argc, char **argv)
{
	pthread_t first, second;

	pthread_create(&first, NULL, first_thread, NULL);
	pthread_create(&second, NULL, second_thread, NULL);
	usleep((useconds_t)(1e6 * (argc > 1 ? strtod(argv[1], NULL) : 0.3)));
	done = 1;
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}
