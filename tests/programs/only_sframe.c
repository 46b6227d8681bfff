/* Only a table can tell the size of opaque's frame, since its instructions take it from memory. */
#include "spin.h"

long size = 48;
void opaque(void);

KEEP void hot(void)
{
	SPIN_BRIEFLY()
}

__asm__(".text; .type opaque, @function; opaque: .cfi_startproc;"
	"sub size(%rip), %rsp; .cfi_adjust_cfa_offset 48;"
	"push %rbp; .cfi_adjust_cfa_offset 8; .cfi_rel_offset rbp, 0;"
	"xor %ebp, %ebp; call hot; pop %rbp; .cfi_adjust_cfa_offset -8; .cfi_restore rbp;"
	"add size(%rip), %rsp; .cfi_adjust_cfa_offset -48; ret;"
	".cfi_endproc; .size opaque, . - opaque");

/* Its frame is found through rbp, which opaque has put aside. */
KEEP void sized(int count)
{
	volatile char buffer[count];

	buffer[0] = 0;
	opaque();
	buffer[0] = buffer[0];
}

int main(int argc, char **argv)
{
	(void)argv;
	sized(argc * 1000);
	NOT_TAIL();
}
