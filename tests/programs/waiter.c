/* Waits in the way that its argument names. */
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

KEEP static void works(double seconds)
{
	for (double end = now() + seconds; now() < end;)
		sink++;
}

KEEP static void sleeps(unsigned microseconds)
{
	sink += usleep(microseconds);
}

KEEP static void *wants_lock(void *unused)
{
	sink += pthread_mutex_lock(&mutex);
	return unused;
}

KEEP static void *reads_pipe(void *unused)
{
	char byte;

	sink += read(there[0], &byte, 1);
	return unused;
}

KEEP static void *echoes(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1)
		sink += write(back[1], &byte, 1);
	return unused;
}

KEEP static void asks(void)
{
	char byte = 0;

	for (double end = now() + 0.5; now() < end;)
		sink += write(there[1], &byte, 1) + read(back[0], &byte, 1);
}

int main(int count, char **words)
{
	const char *way = count > 1 ? words[1] : "";
	pthread_t thread;

	if (pipe(there) || pipe(back))
		return 1;
	if (!strcmp(way, "hidden"))
		prctl(PR_SET_DUMPABLE, 0);
	if (!strcmp(way, "threads") || !strcmp(way, "stuck")) {
		pthread_mutex_lock(&mutex);
		pthread_create(&thread, NULL, wants_lock, NULL);
		pthread_create(&thread, NULL, reads_pipe, NULL);
		sleeps(600000);
		while (!strcmp(way, "stuck")) {
			puts("ready");
			fflush(stdout);
			pause();
		}
	} else if (!strcmp(way, "switches")) {
		pthread_create(&thread, NULL, echoes, NULL);
		asks();
	} else if (!strcmp(way, "kernel")) {
		static char bytes[1 << 20];
		FILE *zeros = fopen("/dev/zero", "r");

		for (double end = now() + 0.5; zeros && now() < end;)
			sink += read(fileno(zeros), bytes, sizeof(bytes));
		return !zeros || fclose(zeros);
	} else {
		for (int i = 0; i < 25; i++) {
			works(0.01);
			sleeps(30000);
		}
	}
	return 0;
}
