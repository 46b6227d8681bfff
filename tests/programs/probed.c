/* Lines, variables, an inlined function and a USDT probe to put probes on. */
#include <stdio.h>

struct item {
	int id;
	long weight;
	const char *name;
};

static volatile int total;

static inline __attribute__((always_inline)) int twice(int value)
{
	total += value;
	return value * 2;
}

__attribute__((noinline)) int weigh(const struct item *item, int round)
{
	int sum = twice(round);
	sum += item->id;
	puts(item->name);
	return sum;
}

int main(void)
{
	struct item item = { 7, 900, "bolt" };

	for (int i = 0; i < 3; i++) {
		weigh(&item, i);
		__asm__ volatile("1: nop\n.pushsection .note.stapsdt,\"\",\"note\"\n"
				 ".balign 4\n.4byte 8, 3f-2f, 3\n.asciz \"stapsdt\"\n"
				 "2: .8byte 1b, 0, 0\n.asciz \"shop\", \"sold\", \"-4@%0\"\n"
				 "3: .balign 4\n.popsection"
				 :
				 : "r"(i + 40));
	}
	return 0;
}
