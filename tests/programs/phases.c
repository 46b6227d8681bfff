/* For half a second one thread runs serial(); for another, two run parallel(). */
#include "spin.h"

#include <pthread.h>
#include <time.h>

static inline __attribute__((always_inline)) void run_for_half_a_second(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec <
		 500000000);
}

KEEP void serial(void)
{
	run_for_half_a_second();
}

KEEP void *parallel(void *unused)
{
	run_for_half_a_second();
	return unused;
}

int main(void)
{
	pthread_t other;

	serial();
	pthread_create(&other, NULL, parallel, NULL);
	parallel(NULL);
	return pthread_join(other, NULL);
}
