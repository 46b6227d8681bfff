/* usage: crowd processes|threads COUNT CALLS. Each of them calls getppid so many times. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_started;
static long calls;

static void call(void)
{
	for (long i = 0; i < calls; i++)
		getppid();
}

static void *run_thread(void *unused)
{
	pthread_barrier_wait(&all_started);
	call();
	return unused;
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t thread;

	calls = count ? strtol(argv[3], NULL, 10) : 0;
	if (count && *argv[1] == 't') {
		pthread_barrier_init(&all_started, NULL, (unsigned)count);
		for (long i = 0; i < count; i++)
			pthread_create(&thread, NULL, run_thread, NULL);
		pthread_exit(NULL);
	}
	for (long i = 0; i < count; i++) {
		if (!fork()) {
			execl(argv[0], argv[0], "threads", "1", argv[3], NULL);
			_exit(1);
		}
		wait(NULL);
	}
	return 0;
}
