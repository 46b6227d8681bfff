#include "base/keyed.h"

#define WIDEST_DIGIT 12

static void sort_by_digit(const keyed_vector *from, struct keyed *to, u64 least, int shift,
			  int width)
{
	size_t starts[BIT(WIDEST_DIGIT)], sum = 0;
	u64 mask = BIT(width) - 1;

	memset(starts, 0, sizeof(*starts) << width);
	vector_foreach(item, from)
		starts[(item->key - least) >> shift & mask]++;
	for (size_t digit = 0; digit <= mask; digit++) {
		sum += starts[digit];
		starts[digit] = sum - starts[digit];
	}
	vector_foreach(item, from)
		to[starts[(item->key - least) >> shift & mask]++] = *item;
}

void keyed_sort(keyed_vector *list)
{
	u64 least = UINT64_MAX, most = 0;
	bool is_sorted = true;

	vector_foreach(item, list) {
		is_sorted &= item->key >= most;
		least = MIN(least, item->key);
		most = MAX(most, item->key);
	}
	if (is_sorted)
		return;

	int bits = 64 - __builtin_clzll(most - least),
	    widest = MIN(64 - __builtin_clzll(list->count), WIDEST_DIGIT),
	    passes = (bits + widest - 1) / widest, width = (bits + passes - 1) / passes;
	AUTO_FREE struct keyed *spare = allocate_to_fill(list->count, sizeof(*spare));

	list->capacity = list->count;
	for (int shift = 0; shift < bits; shift += width) {
		struct keyed *sorted = spare;

		sort_by_digit(list, sorted, least, shift, width);
		spare = list->items;
		list->items = sorted;
	}
}
