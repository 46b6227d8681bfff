/* pauses KIB: spins under so much stack, and prints the microseconds that it was interrupted for in
 * each millisecond, as the median of many. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MILLISECONDS 500
#define LEAST_PAUSE 1.5
#define LEVELS_IN_KIB 2

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int compare(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

__attribute__((noinline)) static void measure(void)
{
	static double paused[MILLISECONDS];
	double start = now(), last = start, time;

	while ((time = now()) < start + MILLISECONDS * 1e3) {
		if (time - last > LEAST_PAUSE)
			paused[(int)((last - start) / 1e3)] += time - last;
		last = time;
	}
	qsort(paused, MILLISECONDS, sizeof(*paused), compare);
	printf("%.1f\n", paused[MILLISECONDS / 2]);
}

__attribute__((noinline)) static void level(long n)
{
	volatile char pad[1024 / LEVELS_IN_KIB - 32];

	pad[0] = 0;
	if (n > 1)
		level(n - 1);
	else
		measure();
	pad[1] = pad[0];
}

int main(int count, char **words)
{
	level(strtol(words[count - 1], NULL, 10) * LEVELS_IN_KIB);
}
