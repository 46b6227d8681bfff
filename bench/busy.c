/*
 * busy THREADS DEPTH MILLIONS: the threads share so many million steps of work, each under so many
 * frames of 256 bytes. Three quarters of the time are in most(), and the rest is in least().
 * It prints its CPU time in seconds.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STEPS_IN_TURN 40000
#define MOST_THREADS 4096

static long depth, turns;
static pthread_barrier_t all_started;

static inline __attribute__((always_inline)) unsigned long stir(unsigned long value, long steps)
{
	for (; steps; steps--) {
		value = value * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(value));
	}
	return value;
}

__attribute__((noinline)) static unsigned long most(unsigned long value)
{
	return stir(value, STEPS_IN_TURN / 4 * 3L);
}

__attribute__((noinline)) static unsigned long least(unsigned long value)
{
	return stir(value, STEPS_IN_TURN / 4);
}

__attribute__((noinline)) static unsigned long level(long left)
{
	volatile unsigned long pad[28];

	pad[0] = left > 1 ? level(left - 1) : 0;
	for (long i = 0; left <= 1 && i < turns; i++)
		pad[0] = least(most(pad[0]));
	return pad[0];
}

static void *work(void *unused)
{
	pthread_barrier_wait(&all_started);
	level(depth);
	return unused;
}

int main(int count, char **words)
{
	static pthread_t threads[MOST_THREADS];
	long thread_count = count == 4 ? strtol(words[1], NULL, 10) : 0;
	struct timespec spent;

	if (thread_count < 1 || thread_count > MOST_THREADS)
		return 1;
	depth = strtol(words[2], NULL, 10);
	turns = strtol(words[3], NULL, 10) * 1000000 / STEPS_IN_TURN / thread_count;
	pthread_barrier_init(&all_started, NULL, (unsigned)thread_count);
	for (long i = 0; i < thread_count; i++)
		if (pthread_create(&threads[i], NULL, work, NULL))
			return 1;
	for (long i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &spent);
	printf("%.4f\n", (double)spent.tv_sec + (double)spent.tv_nsec / 1e9);
	return 0;
}
