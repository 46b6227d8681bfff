/* Waits in the way that its argument names, and prints what it has measured of itself: for each
 * function, its calls, their time, and how much of that it was kept from running. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, used))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];
static volatile long sink;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Longer than this between two turns of a loop, the thread has lost its CPU. */
#define LONGEST_TURN 0.0005

static struct measure {
	const char *function;
	int calls;
	double began, seconds, absent;
} measures[8];

enum { WORKS, SLEEPS, WANTS_LOCK, READS_PIPE, ECHOES, ASKS, READS_ZEROS };

static struct measure *begin(int index, const char *function)
{
	measures[index].function = function;
	measures[index].calls++;
	measures[index].began = now();
	return &measures[index];
}

static void end(struct measure *measure)
{
	measure->seconds += now() - measure->began;
}

/* For a loop that would never pause by itself. `last` is the time of its last turn. */
static int goes_on(struct measure *measure, double *last, double seconds)
{
	double time = now();

	if (time - *last > LONGEST_TURN)
		measure->absent += time - *last;
	*last = time;
	return time < measure->began + seconds;
}

KEEP static void works(double seconds)
{
	struct measure *measure = begin(WORKS, __func__);

	for (double last = measure->began; goes_on(measure, &last, seconds);)
		for (int i = 0; i < 1000; i++)
			sink++;
	end(measure);
}

KEEP static void sleeps(unsigned microseconds)
{
	struct measure *measure = begin(SLEEPS, __func__);

	sink += usleep(microseconds);
	end(measure);
}

KEEP static void *wants_lock(void *unused)
{
	struct measure *measure = begin(WANTS_LOCK, __func__);

	sink += pthread_mutex_lock(&mutex);
	end(measure);
	return unused;
}

KEEP static void *reads_pipe(void *unused)
{
	struct measure *measure = begin(READS_PIPE, __func__);
	char byte;

	sink += read(there[0], &byte, 1);
	end(measure);
	return unused;
}

KEEP static void *echoes(void *unused)
{
	struct measure *measure = begin(ECHOES, __func__);
	char byte;

	for (double last = measure->began;
	     read(there[0], &byte, 1) == 1 && goes_on(measure, &last, 1e9);)
		sink += write(back[1], &byte, 1);
	end(measure);
	return unused;
}

KEEP static void asks(void)
{
	struct measure *measure = begin(ASKS, __func__);
	char byte = 0;

	for (double last = measure->began; goes_on(measure, &last, 0.5);)
		sink += write(there[1], &byte, 1) + read(back[0], &byte, 1);
	end(measure);
}

KEEP static void reads_zeros(void)
{
	static char bytes[1 << 20];
	struct measure *measure = begin(READS_ZEROS, __func__);
	int zeros = open("/dev/zero", O_RDONLY);

	for (double last = measure->began; goes_on(measure, &last, 0.5);)
		sink += read(zeros, bytes, sizeof(bytes));
	end(measure);
}

int main(int count, char **words)
{
	const char *way = count > 1 ? words[1] : "";
	pthread_t thread, other;

	if (pipe(there) || pipe(back))
		return 1;
	if (!strcmp(way, "hidden"))
		prctl(PR_SET_DUMPABLE, 0);
	if (!strcmp(way, "threads") || !strcmp(way, "stuck")) {
		pthread_mutex_lock(&mutex);
		pthread_create(&thread, NULL, wants_lock, NULL);
		pthread_create(&other, NULL, reads_pipe, NULL);
		sleeps(600000);
		while (!strcmp(way, "stuck")) {
			puts("ready");
			fflush(stdout);
			pause();
		}
		pthread_mutex_unlock(&mutex);
		close(there[1]);
		pthread_join(thread, NULL);
		pthread_join(other, NULL);
	} else if (!strcmp(way, "switches")) {
		pthread_create(&thread, NULL, echoes, NULL);
		asks();
		close(there[1]);
		pthread_join(thread, NULL);
	} else if (!strcmp(way, "kernel")) {
		reads_zeros();
	} else {
		for (int i = 0; i < 25; i++) {
			works(0.01);
			sleeps(30000);
		}
	}
	for (struct measure *each = measures; each <= measures + READS_ZEROS; each++)
		if (each->calls)
			printf("%s %d %f %f\n", each->function, each->calls, each->seconds,
			       each->absent);
	return 0;
}
