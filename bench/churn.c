/*
 * usage: churn ROUNDS PAUSE_MS [keep]
 *
 * Each round writes a new binary, runs it, deletes it unless told to keep it, and runs a few short
 * threads. The binary is this program with another build id, so link it with -Wl,--build-id=0x and
 * the bytes of MARK. It maps anonymous executable memory, and works for a moment.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MARK "0123456789abcdefghij"
#define THREADS 5
#define WORK_NS 2000000

static long nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) static int work(void)
{
	long end = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + WORK_NS;

	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	    MAP_FAILED)
		return 1;
	while (nanoseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 100000; i++) {
		}
	return 0;
}

static void *take_name(void *name)
{
	pthread_setname_np(pthread_self(), name);
	usleep(100);
	return NULL;
}

static void run_threads(long round)
{
	for (int i = 0; i < THREADS; i++) {
		pthread_t thread;
		char name[32];

		snprintf(name, sizeof(name), "t%d-%ld", i, round);
		if (!pthread_create(&thread, NULL, take_name, name))
			pthread_join(thread, NULL);
	}
}

/* A child writes the file, since no process may have it open for writing when it is run. */
static int run_copy(const char *path, const char *bytes, size_t size)
{
	int status = 1;

	if (!fork()) {
		int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755);

		if (write(fd, bytes, size) == (ssize_t)size && !close(fd))
			execl(path, path, NULL);
		_exit(1);
	}
	wait(&status);
	return status;
}

int main(int count, char **words)
{
	static char bytes[1 << 20];
	char path[64] = "", earlier[64] = "";

	if (count < 3)
		return work();

	ssize_t size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), bytes, sizeof(bytes));
	char *id = size > 0 ? memmem(bytes, (size_t)size, MARK, strlen(MARK)) : NULL;
	long due = nanoseconds(CLOCK_MONOTONIC);

	for (long round = 0; id && round < atol(words[1]); round++) {
		memcpy(id, &due, sizeof(due));
		memcpy(id + sizeof(due), &round, sizeof(round));
		memcpy(earlier, path, sizeof(path));
		snprintf(path, sizeof(path), "./new-%ld", round);
		if (run_copy(path, bytes, (size_t)size))
			return 1;
		if (count < 4)
			unlink(earlier);
		run_threads(round);
		due += atol(words[2]) * 1000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / 1000000000, due % 1000000000 }, NULL);
	}
	return !id || (count < 4 && unlink(path));
}
