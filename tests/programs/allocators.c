/* Each function allocates a known amount, in the way that its name says. The first argument chooses
 * a scene. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static void *volatile kept, *volatile held[100000];
static volatile size_t too_much = SIZE_MAX / 2;

#define KEEPS(name, call)    \
	KEEP void name(void) \
	{                    \
		kept = call; \
	}

KEEPS(by_malloc, malloc(1000))
KEEPS(by_calloc, calloc(20, 100))
KEEPS(by_memalign, memalign(256, 3000))
KEEPS(by_aligned_alloc, aligned_alloc(64, 4096))
KEEPS(by_valloc, valloc(5000))
KEEPS(to_be_grown, malloc(600))
KEEPS(by_realloc, realloc(kept, 700000))
KEEPS(not_grown, malloc(800))
KEEPS(fails, realloc(kept, too_much) ?: malloc(too_much))
KEEPS(is_freed, malloc(900))
KEEPS(in_child, malloc(1100))
KEEPS(before_fork, malloc(1200))
KEEPS(before_exec, malloc(5000000))
KEEPS(in_thread, malloc(1300))

KEEP void by_posix_memalign(void)
{
	void *block;

	kept = posix_memalign(&block, 128, 6000) ? NULL : block;
}

KEEP void family(void)
{
	by_malloc();
	by_calloc();
	by_memalign();
	by_aligned_alloc();
	by_valloc();
	by_posix_memalign();
	to_be_grown();
	by_realloc();
	not_grown();
	fails();
	is_freed();
	free(kept);
}

KEEP void churns(int count, size_t size)
{
	for (int i = 0; i < count; i++)
		free(kept = malloc(size));
}

KEEP void holds(int count, size_t size)
{
	for (int i = 0; i < count; i++)
		held[i] = malloc(size);
}

static void lets_go(int count)
{
	for (int i = 0; i < count; i++)
		free(held[i]);
}

#define SIZED(name, count, size)     \
	KEEP void name(void)         \
	{                            \
		churns(count, size); \
		NOT_TAIL();          \
	}

/* Each has 40 MB. */
SIZED(tiny, 5000000, 8)
SIZED(middling, 1000, 40000)
SIZED(huge, 2, 20000000)

static void *work(void *unused)
{
	in_thread();
	return unused;
}

static void *free_held(void *unused)
{
	lets_go(100);
	return unused;
}

static void in_threads(void *(*function)(void *), int count)
{
	pthread_t threads[4];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, function, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void relatives(char *program)
{
	holds(100, 1000);
	in_threads(free_held, 1);
	in_threads(work, 4);
	before_fork();
	if (!fork()) {
		free(kept);
		in_child();
		_exit(0);
	}
	wait(NULL);
	if (!fork()) {
		before_exec();
		execl("./other", program, "family", NULL);
		_exit(1);
	}
	wait(NULL);
}

int main(int count, char **words)
{
	const char *scene = count > 1 ? words[1] : "";

	/* For one who attaches. */
	if (count > 2)
		raise(SIGSTOP);
	if (!strcmp(scene, "family")) {
		family();
	} else if (!strcmp(scene, "relatives")) {
		relatives(words[0]);
	} else if (!strcmp(scene, "sizes")) {
		tiny();
		middling();
		huge();
	} else if (!strcmp(scene, "flood")) {
		holds(20000, 100);
		lets_go(20000);
	} else if (!strcmp(scene, "peak")) {
		holds(50, 1000000);
		usleep(20000);
		lets_go(50);
		usleep(20000);
		churns(100, 1000000);
		by_malloc();
	} else if (!strcmp(scene, "killed")) {
		by_malloc();
		raise(SIGKILL);
	}
	return 0;
}
