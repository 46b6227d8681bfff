/* usage: timed MILLISECONDS [KIB]. Spends that CPU time in leaf(), under so much stack. */
#include "spin.h"

#include <stdlib.h>
#include <time.h>

#define SLICE_MS 10

static KEEP long leaf(long value)
{
	for (int i = 0; i < 200000; i++)
		__asm__ volatile("" : "+r"(value));
	return value;
}

/* A guest's clock goes on while its host does other work. Such a pause uses up only one slice. */
static KEEP void middle(long milliseconds)
{
	for (long slices = milliseconds / SLICE_MS; slices; slices--)
		for (long end = clock() + SLICE_MS * (CLOCKS_PER_SEC / 1000); leaf(clock()) < end;)
			;
}

static KEEP void outer(long milliseconds, size_t size)
{
	volatile char *room = __builtin_alloca(size + 1);

	for (size_t at = 0; at <= size; at += 1024)
		room[at] = 1;
	middle(milliseconds);
	NOT_TAIL();
}

int main(int count, char **words)
{
	outer(strtol(words[1], NULL, 10), count > 2 ? strtoul(words[2], NULL, 10) * 1024 : 0);
	return 0;
}
