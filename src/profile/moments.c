#include "profile/moments.h"

#include "base/keyed.h"

static int compare_at_one_time(const void *left, const void *right, void *context)
{
	const struct timed_sample *a = left, *b = right;
	const struct tally *tallies = context;

	return COMPARE(tallies[a->tally].first, tallies[b->tally].first) ?:
		       COMPARE(a->period, b->period);
}

/* So that the order does not depend on which worker counted what. */
static void break_ties(struct profile *profile)
{
	struct timed_sample *moments = profile->moments.items;

	for (size_t start = 0, end = 1; start < profile->moments.count; start = end++) {
		while (end < profile->moments.count && moments[end].time == moments[start].time)
			end++;
		if (end - start > 1)
			qsort_r(moments + start, end - start, sizeof(*moments), compare_at_one_time,
				profile->tallies.items);
	}
}

void moments_join(struct profile *profile, timed_sample_vector *const *lists, size_t count)
{
	SCOPED(free_scoped) keyed_vector order = { 0 };
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += lists[i]->count;
	vector_reserve(&order, total);
	for (size_t i = 0; i < count; i++)
		vector_foreach(moment, lists[i])
			vector_add(&order, (struct keyed){ moment->time, KEY(moment) });
	keyed_sort(&order);
	vector_reserve(&profile->moments, total);
	vector_foreach(each, &order)
		vector_add(&profile->moments, *(const struct timed_sample *)(uintptr_t)each->value);
	break_ties(profile);
}
