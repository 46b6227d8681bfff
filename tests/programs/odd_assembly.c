/*
 * x86-64 without unwind tables, in the shapes that mislead a reader of instructions. The argument
 * chooses one. Each spins, or calls hot(), and is called by run(), which needs its frame pointer.
 */
#include <alloca.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

#define FUNCTION(name, body)                                                            \
	void name(unsigned long turns);                                                 \
	__asm__(".text\n.globl " #name "\n.type " #name ",@function\n" #name ":\n" body \
		"\n.size " #name ",.-" #name)
#define LOOP "9: dec %rdi; jnz 9b;"

KEEP void hot(void){ SPIN_BRIEFLY() }

KEEP _Noreturn void spin_and_exit(void)
{
	hot();
	_exit(0);
}

#ifdef __x86_64__
/* The old stack pointer is kept in the frame, as OpenSSL and x264 do. */
FUNCTION(realigns,
	 "mov %rsp,%rax; push %rbp; sub $200,%rsp; and $-64,%rsp; mov %rax,16(%rsp);"
	 "xor %ebp,%ebp;" LOOP "mov 16(%rsp),%rsi; mov -8(%rsi),%rbp; mov %rsi,%rsp; ret");
/* The only way out leads through a table. */
FUNCTION(switches, "push %rbp; xor %ebp,%ebp;" LOOP "lea 1f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax;"
		   "add %rdx,%rax; jmp *%rax; 1: .long 2f-1b; 2: pop %rbp; ret");
FUNCTION(tail_calls, "push %rbp; xor %ebp,%ebp;" LOOP "pop %rbp; jmp getpid@plt");
FUNCTION(probes, "lea -0x3000(%rsp),%r11;" LOOP "1: sub $0x1000,%rsp; orq $0,(%rsp); cmp %r11,%rsp;"
		 "jne 1b; add $0x3000,%rsp; ret");
/* After the call comes a return that is not this function's, and that would find the decoy. */
FUNCTION(ends_in_call, "lea decoy(%rip),%rax; push %rax; push %rax; push %rax;"
		       "call spin_and_exit; pop %rax; ret");
/* Nothing tells how much is on the stack. */
FUNCTION(unknowable,
	 "lea decoy(%rip),%rax; mov %rdi,%rcx; and $8,%ecx; sub %rcx,%rsp; push %rax;" LOOP
	 "pop %rax; add %rcx,%rsp; ret");
/* It returns to where no call has been. */
FUNCTION(uncalled, "lea 1f(%rip),%rax; push %rax;" LOOP "ret; .fill 8,1,0x90; 1: ret");
FUNCTION(never_runs, "call hot; decoy: ret");

KEEP void run(void (*function)(unsigned long), int size)
{
	volatile char *buffer = alloca(size);

	function(300000000);
	buffer[0] = 0;
}

#define CHOOSE(name)                             \
	if (argc > 1 && !strcmp(argv[1], #name)) \
	run(name, argc)

int main(int argc, char **argv)
{
	CHOOSE(realigns);
	CHOOSE(switches);
	CHOOSE(tail_calls);
	CHOOSE(probes);
	CHOOSE(ends_in_call);
	CHOOSE(unknowable);
	CHOOSE(uncalled);
	NOT_TAIL();
}
#endif
