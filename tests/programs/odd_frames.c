/*
 * Frames that invite a wrong caller. For x86-64, built with frame pointers and without PIE.
 * Usage: odd_frames WAY. Each way says what its stacks are, innermost first.
 */
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define DEPTH 100
#define COROUTINE_SIZE (1 << 20)
#define THREAD_SIZE (256 << 10)

static int goes_on(void)
{
	return clock() < CLOCKS_PER_SEC * 3 / 10;
}

#define LEAF(name)                                                 \
	static KEEP void name(long turns)                          \
	{                                                          \
		for (volatile long turn = 0; turn < turns; turn++) \
			;                                          \
		__asm__ volatile("# " #name);                      \
	}
LEAF(leaf_a)
LEAF(leaf_b)

static void (*inner)(long turns, void *pointer);

static KEEP void middle(void *pointer)
{
	inner(1000000, pointer);
	NOT_TAIL();
}

static KEEP void outer(void *pointer)
{
	while (goes_on())
		middle(pointer ?: __builtin_frame_address(0));
}

/* leaf_a, generated code that leaves the frame pointer alone, middle, outer. */
static void stub(void)
{
	static const char code[] = "\x48\x83\xec\x08\xff\xd6\x48\x83\xc4\x08\xc3";

	inner = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	memcpy(inner, code, sizeof(code));
	outer(leaf_a);
}

/* in_red_zone, middle, outer. Meanwhile the frame pointer is that of outer. */
void in_red_zone(long turns, void *pointer);
__asm__(".text; .type in_red_zone, @function; in_red_zone: .cfi_startproc\n"
	"mov %rbp, -8(%rsp); .cfi_offset rbp, -16; mov %rsi, %rbp\n"
	"1: dec %rdi; jnz 1b\n"
	"mov -8(%rsp), %rbp; .cfi_restore rbp; ret\n"
	".cfi_endproc; .size in_red_zone, . - in_red_zone");

static void red_zone(void)
{
	inner = in_red_zone;
	outer(NULL);
}

static volatile int is_b;

static KEEP void level(int depth, void (*bottom)(void))
{
	volatile char room[1000];

	room[0] = 0;
	if (depth)
		level(depth - 1, bottom);
	else
		bottom();
	room[1] = room[0];
}

static void (*turn)(void);

static KEEP void from_a(void)
{
	is_b = 0;
	turn();
	NOT_TAIL();
}

static KEEP void from_b(void)
{
	is_b = 1;
	turn();
	NOT_TAIL();
}

static void *take_turns(void *unused)
{
	while (goes_on()) {
		from_a();
		from_b();
	}
	return unused;
}

/* leaf_a is only ever under from_a, and leaf_b under from_b, through a coroutine's tables. */
void swap(void **link), coroutine_start(void);
#define PUSH(name) "push %" name "; .cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" name "; .cfi_adjust_cfa_offset -8\n"
/* clang-format off */
__asm__(".text; .type swap, @function; swap: .cfi_startproc\n"
	PUSH("rbp") PUSH("rbx") PUSH("r12") PUSH("r13") PUSH("r14") PUSH("r15")
	"mov (%rdi), %rax; mov %rsp, (%rdi); mov %rax, %rsp\n"
	POP("r15") POP("r14") POP("r13") POP("r12") POP("rbx") POP("rbp")
	"ret; .cfi_endproc; .size swap, . - swap\n"
	".type coroutine_start, @function; coroutine_start: .cfi_startproc simple\n"
	/* The frame ends 56 bytes above the word that the stack pointer points at. */
	".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 56\n"
	".cfi_offset rip, -8; .cfi_offset rbp, -16; .cfi_offset rbx, -24\n"
	"call coroutine_body; ud2; .cfi_endproc; .size coroutine_start, . - coroutine_start");
/* clang-format on */
static void **resumer;

static void resume(void)
{
	swap(resumer);
}

static void work_and_yield(void)
{
	for (;; resume())
		(is_b ? leaf_b : leaf_a)(5000000);
}

void coroutine_body(void);
void coroutine_body(void)
{
	level(DEPTH, work_and_yield);
}

static void coroutine(void)
{
	char *stacks = mmap(NULL, COROUTINE_SIZE + THREAD_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attr;
	pthread_t thread;

	resumer = (void **)(stacks + COROUTINE_SIZE) - 2;
	resumer[-1] = coroutine_start;
	*resumer = resumer - 7;
	turn = resume;
	pthread_attr_init(&attr);
	pthread_attr_setstack(&attr, stacks + COROUTINE_SIZE, THREAD_SIZE);
	pthread_create(&thread, &attr, take_turns, NULL);
	pthread_join(thread, NULL);
}

/* The same, where the calls are made by a second thread that has borrowed the first one's stack. */
static ucontext_t work, parked[2];
static sem_t awaited[2];
static char low_stack[65536];

static void serve(int own)
{
	for (;; sem_post(&awaited[!own])) {
		sem_wait(&awaited[own]);
		swapcontext(&parked[own], &work);
	}
}

static void serve_first(void)
{
	sem_post(&awaited[1]);
	serve(0);
}

static void *serve_second(void *unused)
{
	serve(1);
	return unused;
}

static void work_on_first_thread(void)
{
	swapcontext(&work, &parked[1]);
	(is_b ? leaf_b : leaf_a)(20000000);
	swapcontext(&work, &parked[0]);
}

static void go_deep(void)
{
	level(DEPTH, work_on_first_thread);
}

static void run_on_low_stack(void (*entry)(void), ucontext_t *next)
{
	getcontext(parked);
	parked->uc_stack = (stack_t){ .ss_sp = low_stack, .ss_size = sizeof(low_stack) };
	parked->uc_link = next;
	makecontext(parked, entry, 0);
	swapcontext(&work, parked);
}

static void lent(void)
{
	pthread_t thread;

	sem_init(&awaited[0], 0, 0);
	sem_init(&awaited[1], 0, 0);
	turn = go_deep;
	pthread_create(&thread, NULL, serve_second, NULL);
	run_on_low_stack(serve_first, NULL);
	take_turns(NULL);
}

/* sleeper, on a stack that lies below 4 GiB, as its code does if it is linked statically. */
static KEEP void sleeper(void)
{
	usleep(200000);
	NOT_TAIL();
}

static void low(void)
{
	run_on_low_stack(sleeper, &work);
}

/* The kernel's return from a signal, the trampoline, the C library, and then signals. */
static void ignore(int number)
{
	is_b = number;
}

static KEEP void signals(void)
{
	signal(SIGUSR1, ignore);
	while (goes_on())
		for (int i = 0; i < 1000; i++)
			raise(SIGUSR1);
}

int main(int count, char **words)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "stub", stub }, { "red_zone", red_zone }, { "coroutine", coroutine },
		     { "lent", lent }, { "low", low },		 { "signals", signals } };

	for (size_t i = 0; count > 1 && i < sizeof(ways) / sizeof(*ways); i++)
		if (!strcmp(words[1], ways[i].name))
			ways[i].run();
	_exit(0);
}
