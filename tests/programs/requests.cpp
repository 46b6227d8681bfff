// Marked calls that leave in every way. The first argument chooses a scene.
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define MARK(name)                                                                   \
	__asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"\n"        \
			 ".balign 4\n.4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n"       \
			 "2: .8byte 1b, 0, 0\n.asciz \"shop\", \"" name "\", \"\"\n" \
			 "3: .balign 4\n.popsection")

static volatile int done;
static jmp_buf escape;
static ucontext_t contexts[3];

extern "C" {
pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
int channel[2];

KEEP void naps()
{
	usleep(20000);
	NOT_TAIL();
}

KEEP void jumps_on()
{
	done = 1;
	naps();
}

KEEP void jumps_away()
{
	done = 1;
	usleep(20000);
}

KEEP void may_escape(int does)
{
	if (does)
		longjmp(escape, 1);
	NOT_TAIL();
}

KEEP void jumps_to_escape()
{
	done = 1;
	may_escape(done);
}

KEEP void yields(int own)
{
	swapcontext(&contexts[own], &contexts[0]);
	NOT_TAIL();
}

KEEP void recurses(int depth)
{
	if (depth)
		recurses(depth - 1);
	NOT_TAIL();
}

KEEP void throws(int does)
{
	if (does)
		throw 1;
	NOT_TAIL();
}

// The lock is let go only once the other thread waits for it.
KEEP void flush()
{
	pthread_mutex_lock(&table_lock);
	done = (int)write(channel[1], "", 1);
	while (*(volatile int *)&table_lock < 2)
		usleep(1000);
	usleep(60000);
	pthread_mutex_unlock(&table_lock);
	NOT_TAIL();
}

KEEP void lookup()
{
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	NOT_TAIL();
}

KEEP void handle()
{
	lookup();
	NOT_TAIL();
}

// A busy machine may keep the task from a CPU for longer than any fixed time.
static void let_wait(pid_t task)
{
	char path[32], status[256];

	snprintf(path, sizeof(path), "/proc/%d/stat", task);
	do {
		int fd = open(path, O_RDONLY);

		memset(status, 0, sizeof(status));
		if (read(fd, status, sizeof(status) - 1) <= 0)
			_exit(1);
		close(fd);
		usleep(1000);
	} while (!strstr(status, ") S "));
	usleep(60000);
}

KEEP void answers()
{
	let_wait(getppid());
	done = (int)write(channel[1], "", 1);
}

KEEP void listens()
{
	char byte;

	done = (int)read(channel[0], &byte, 1);
}
}

namespace shop
{
KEEP void sells(int)
{
	naps();
	NOT_TAIL();
}
} // namespace shop

static void run_coroutines()
{
	static char stacks[3][65536];

	for (int i = 1; i <= 2; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = { stacks[i], 0, sizeof(stacks[i]) };
		contexts[i].uc_link = &contexts[0];
		makecontext(&contexts[i], (void (*)())yields, 1, i);
	}
	for (int turn = 0; turn < 4; turn++)
		swapcontext(&contexts[0], &contexts[1 + turn % 2]);
}

static void *janitor(void *)
{
	flush();
	return nullptr;
}

static void *stays(void *)
{
	done = gettid();
	pause();
	return nullptr;
}

static void *maps(void *)
{
	for (int i = 0; i < 200; i++)
		munmap(mmap(nullptr, 1 << 20, PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       1 << 20);
	return nullptr;
}

int main(int count, char **words)
{
	const char *scene = count > 1 ? words[1] : "";
	pthread_t threads[3];

	if (pipe(channel))
		return 1;
	if (!strcmp(scene, "lock")) {
		for (int i = 0; i < 19; i++)
			handle();
		pthread_create(threads, nullptr, janitor, nullptr);
		listens();
		handle();
		pthread_join(threads[0], nullptr);
	} else if (!strcmp(scene, "pipe")) {
		fork() ? listens() : answers();
		if (wait(nullptr) < 0)
			let_wait(getppid());
	} else if (!strcmp(scene, "often")) {
		for (int i = 0; i < 3000; i++)
			recurses(3 + done);
	} else if (!strcmp(scene, "leave")) {
		pthread_create(threads, nullptr, stays, nullptr);
		while (!done)
			usleep(1000);
		let_wait(done);
	} else if (!strcmp(scene, "stay")) {
		pause();
	} else if (!strcmp(scene, "maps")) {
		for (pthread_t &thread : threads)
			pthread_create(&thread, nullptr, maps, nullptr);
		for (pthread_t thread : threads)
			pthread_join(thread, nullptr);
	} else {
		run_coroutines();
		if (!setjmp(escape))
			jumps_to_escape();
		may_escape(!done);
		jumps_on();
		jumps_away();
		recurses(4 + done - 1);
		for (int i = 0; i < 4; i++) {
			try {
				throws(i % 2);
			} catch (int) {
			}
		}
		MARK("start");
		shop::sells(1);
		MARK("done");
	}
}
