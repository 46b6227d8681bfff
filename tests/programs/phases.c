/* For half a second one thread runs serial(); for another, two run parallel(). Each run prints
 * its CPU time, and when it began and ended. */
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void run_for_half_a_second(void)
{
	double start = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_THREAD_CPUTIME_ID);

	while (seconds(CLOCK_MONOTONIC) < start + 0.5)
		for (volatile int i = 0; i < 100000; i++)
			;
	used = seconds(CLOCK_THREAD_CPUTIME_ID) - used;
	printf("%f %f %f\n", used, start, seconds(CLOCK_MONOTONIC));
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
