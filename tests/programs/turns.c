/*
 * turns WAY KIB MICROSECONDS: from_a and from_b take turns of that length, above so many KiB of
 * stack that look the same under both. Only the leaf tells: hot_a is never under from_b.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define SECONDS 0.5
#define LEVELS_IN_KIB 2
#define FIBER_STACK (1536 * 1024)

static const char *way;
static long kib;
static double turn;
static void (*volatile leaf)(void);

static double used(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

KEEP void hot_a(void)
{
	for (double end = used() + turn; used() < end;)
		SPIN(0.0001)
}

KEEP void hot_b(void)
{
	for (double end = used() + turn; used() < end;)
		SPIN(0.0002)
}

KEEP void asleep(void)
{
	if (write(STDOUT_FILENO, "ready\n", 6) > 0)
		pause();
	NOT_TAIL();
}

KEEP void handler(int signal)
{
	(void)signal;
	leaf();
	NOT_TAIL();
}

KEEP void level(long n)
{
	volatile char pad[1024 / LEVELS_IN_KIB - 32];

	pad[0] = 0;
	if (n > 1)
		level(n - 1);
	else if (!strcmp(way, "signal"))
		raise(SIGUSR1);
	else
		leaf();
	pad[1] = pad[0];
}

KEEP void untouched(void)
{
	char buffer[kib * 1024];

	__asm__ volatile("" ::"r"(buffer) : "memory");
	leaf();
	NOT_TAIL();
}

static inline __attribute__((always_inline)) void descend(void)
{
	if (!strcmp(way, "untouched"))
		untouched();
	else
		level(kib * LEVELS_IN_KIB);
	NOT_TAIL();
}

KEEP void from_a(void)
{
	leaf = strcmp(way, "asleep") ? hot_a : asleep;
	descend();
}

/* When shifted, all the frames under it lie elsewhere than those under from_a. */
KEEP void from_b(void)
{
	char shift[strcmp(way, "shifted") ? 1 : 72];

	__asm__ volatile("" ::"r"(shift) : "memory");
	leaf = hot_b;
	descend();
}

KEEP void *take_turns(void *unused)
{
	while (used() < SECONDS) {
		from_a();
		from_b();
	}
	return unused;
}

static void run_fiber(void)
{
	static char stack[FIBER_STACK];
	static ucontext_t outside, fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &outside;
	makecontext(&fiber, (void (*)(void))take_turns, 0);
	swapcontext(&outside, &fiber);
}

int main(int count, char **words)
{
	static char other[1 << 16];
	pthread_t thread;

	if (count != 4)
		return 2;
	way = words[1];
	kib = strtol(words[2], NULL, 10);
	turn = strtod(words[3], NULL) / 1e6;
	sigaltstack(&(stack_t){ .ss_sp = other, .ss_size = sizeof(other) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	if (!strcmp(way, "thread"))
		return pthread_create(&thread, NULL, take_turns, NULL) ||
		       pthread_join(thread, NULL);
	if (!strcmp(way, "fiber"))
		run_fiber();
	else
		take_turns(NULL);
	NOT_TAIL();
}
