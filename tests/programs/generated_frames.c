/*
 * Runs generated x86-64 code: outer calls middle, which calls two leaves. They are so short that
 * most samples fall where a frame is not linked. With an argument, middle does not link its frame
 * at all, as Java's code does by default. The names go to the file "names".
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define PLACE 0x40
#define LINK "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define SAVE "\x55\x90\x90\x90" /* push %rbp */
#define CALL_LEAVES "\xe8\x37\0\0\0\xe8\x72\0\0\0"
#define PIECE(name, bytes)                     \
	{                                      \
		name, bytes, sizeof(bytes) - 1 \
	}

static const struct {
	const char *name, *bytes;
	size_t size;
} pieces[] = {
	/* call middle; dec %rdi; jnz; leave; ret */
	PIECE("outer", LINK "\xe8\x37\0\0\0\x48\xff\xcf\x75\xf6\xc9\xc3"),
	PIECE("middle", LINK CALL_LEAVES "\x5d\xc3"),
	/* pause; leave; ret */
	PIECE("linked_leaf", "\xf3\x90" LINK "\xf3\x90\xc9\xf3\x90\xc3"),
	PIECE("bare_leaf", "\xf3\x90\xc3"),
};

int main(int count, char **words)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	FILE *names = fopen("names", "w");

	if (code == MAP_FAILED || !names)
		return 1;
	for (size_t i = 0; i < sizeof(pieces) / sizeof(*pieces); i++) {
		memcpy(code + i * PLACE, pieces[i].bytes, pieces[i].size);
		fprintf(names, "%lx %s\n", (unsigned long)code + i * PLACE, pieces[i].name);
	}
	if (count > 1 && words[1])
		memcpy(code + PLACE, SAVE, sizeof(SAVE) - 1);
	fclose(names);
	((void (*)(long))code)(4000000);
	NOT_TAIL();
}
