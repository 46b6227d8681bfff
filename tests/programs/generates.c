/* Spins in code that it has generated, which keeps no frame pointer. With an argument, it names
 * that code in a map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
/* push %rbp; xor %ebp,%ebp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char loop[] = { 0x55, 0x31, 0xed, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
/* mov x9, x29; mov x29, #0; 1: subs x0, x0, #1; b.ne 1b; mov x29, x9; ret */
static const unsigned loop[] = { 0xaa1d03e9, 0xd280001d, 0xf1000400,
				 0x54ffffe1, 0xaa0903fd, 0xd65f03c0 };
#endif

int generate_and_spin(int with_map)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	if (code == MAP_FAILED)
		return 1;
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = with_map ? fopen(path, "w") : NULL;
	if (map) {
		fprintf(map, "%lx %zx generated_loop\n", (unsigned long)code, sizeof(loop));
		fclose(map);
	}
	((void (*)(long))code)(400000000);
	return 0;
}

int main(int count, char **words)
{
	return generate_and_spin(count > 1 && words[1]);
}
