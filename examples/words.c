/* The program that `make demo` profiles: it makes up words, sorts them and counts the repeats. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORDS 400000
#define LETTERS 8
#ifdef __clang__
#define STEP __attribute__((noinline)) static
#else
#define STEP __attribute__((noinline, noclone)) static
#endif

static char words[WORDS][LETTERS];

STEP void make_words(unsigned long seed)
{
	for (int i = 0; i < WORDS; i++) {
		for (int letter = 0; letter < LETTERS - 1; letter++) {
			seed = seed * 6364136223846793005UL + 1;
			words[i][letter] = (char)('a' + (seed >> 40) % 7);
		}
	}
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(a, b);
}

STEP int count_repeats(void)
{
	int repeats = 0;

	qsort(words, WORDS, LETTERS, compare_words);
	for (int i = 1; i < WORDS; i++)
		repeats += !strcmp(words[i - 1], words[i]);
	return repeats;
}

int main(void)
{
	int repeats = 0;

	for (unsigned long round = 0; round < 8; round++) {
		make_words(round);
		repeats += count_repeats();
	}
	printf("%d repeats\n", repeats);
}
