/*
 * Writes its own registers and stack from hot(), called by body(), on a stack that begins as the
 * argument says: with makecontext, or with the instructions of Boost.Context or of musl.
 */
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

static unsigned long registers[33], stack[8192] __attribute__((aligned(16)));

KEEP void hot(void)
{
	__asm__ volatile("str x29, [%0, 232]; str x30, [%0, 240]; mov x1, sp; str x1, [%0, 248]; "
			 "adr x1, .; str x1, [%0, 256]"
			 :
			 : "r"(registers)
			 : "x1", "memory");
}

KEEP void body(void)
{
	hot();
	_exit(write(1, registers, sizeof(registers)) < 0 ||
	      write(1, (void *)registers[31], (unsigned long)(stack + 8192) - registers[31]) < 0);
}

/* Each takes the top of a stack and the function to run on it. */
void like_boost(void *, void (*)(void)), like_clone(void *, void (*)(void)),
	like_start(void *, void (*)(void)), like_musl(void *, void (*)(void));
__asm__(".type like_boost, %function; like_boost: mov sp, x0; adr x30, 1f; br x1;"
	"adr x1, 1f; str x1, [x0, 0x98]; ret; 1: mov x0, 0; bl _exit;"
	".size like_boost, . - like_boost;"
	".type like_clone, %function; like_clone: stp x1, x1, [x0, -16]!; mov sp, x0; b 1f;"
	"mov x8, 220; svc 0; cbz x0, 1f; ret; 1: ldp x1, x0, [sp], 16; blr x1; mov x8, 93; svc 0;"
	".size like_clone, . - like_clone;"
	"like_start: mov x29, 0; mov x30, 0; mov sp, x0; br x1;"
	"like_musl: mov x29, 0; mov x30, 0; mov sp, x0; mov x0, x1;"
	".type calls_main, %function; calls_main: stp x29, x30, [sp, -48]!; mov x29, sp;"
	"stp x21, x22, [sp, 32]; add x22, x2, w1, sxtw 3; mov x21, x0; add x22, x22, 8;"
	"stp x19, x20, [sp, 16]; mov w19, w1; mov x20, x2; bl getpid;"
	"mov x2, x22; mov x1, x20; mov w0, w19; blr x21; bl exit;"
	".size calls_main, . - calls_main");

int main(int argc, char **argv)
{
	ucontext_t away;

	if (!strcmp(argv[argc - 1], "boost"))
		like_boost(stack + 8192, body);
	if (!strcmp(argv[argc - 1], "clone"))
		like_clone(stack + 8192, body);
	if (!strcmp(argv[argc - 1], "start"))
		like_start(stack + 8192, body);
	if (!strcmp(argv[argc - 1], "musl"))
		like_musl(stack + 8192, body);
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&away, body, 0);
	setcontext(&away);
}
