/* Two threads, first_thread and second_thread, run hot() until they have had as many seconds of CPU
 * time each, on average, as the argument says. So a busy machine gives no fewer samples. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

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
	double seconds = 2 * (argc > 1 ? strtod(argv[1], NULL) : 0.3);
	struct timespec both = { (time_t)seconds, (long)(1e9 * (seconds - (double)(long)seconds)) };
	pthread_t first, second;

	pthread_create(&first, NULL, first_thread, NULL);
	pthread_create(&second, NULL, second_thread, NULL);
	clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &both, NULL);
	done = 1;
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}
