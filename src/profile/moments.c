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

/* What is left of a stretch that is in order already, such as a CPU's part of a round. */
struct run {
	const struct timed_sample *next, *end;
};

typedef VECTOR(struct run) run_vector;

static void add_runs(run_vector *runs, const timed_sample_vector *list)
{
	for (size_t start = 0, end = 1; start < list->count; start = end++) {
		while (end < list->count && list->items[end].time >= list->items[end - 1].time)
			end++;
		vector_add(runs, (struct run){ list->items + start, list->items + end });
	}
}

/* The open runs are a heap, with the earliest on top. */
static void open_run(run_vector *open, struct run run)
{
	size_t at = open->count;

	vector_add(open, run);
	for (; at && run.next->time < open->items[(at - 1) / 2].next->time; at = (at - 1) / 2)
		open->items[at] = open->items[(at - 1) / 2];
	open->items[at] = run;
}

static inline const struct timed_sample *take_earliest(run_vector *open)
{
	struct run *runs = open->items, run = *runs;
	const struct timed_sample *earliest = run.next++;
	size_t at = 0;

	if (run.next == run.end)
		run = runs[--open->count];
	for (size_t child; (child = 2 * at + 1) < open->count; at = child) {
		child += child + 1 < open->count &&
			 runs[child + 1].next->time < runs[child].next->time;
		if (run.next->time <= runs[child].next->time)
			break;
		runs[at] = runs[child];
	}
	runs[at] = run;
	return earliest;
}

/* Few runs overlap, so merging them is faster than a sort, and needs no more memory. */
void moments_join(struct profile *profile, timed_sample_vector *const *lists, size_t count)
{
	SCOPED(free_scoped) run_vector runs = { 0 }, open = { 0 };
	SCOPED(free_scoped) keyed_vector starts = { 0 };
	timed_sample_vector joined = profile->moments;
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		total += lists[i]->count;
		add_runs(&runs, lists[i]);
	}
	vector_foreach(run, &runs)
		vector_add(&starts, (struct keyed){ run->next->time, (u64)(run - runs.items) });
	keyed_sort(&starts);
	vector_reserve(&joined, total);
	vector_foreach(start, &starts) {
		while (open.count && open.items->next->time < start->key)
			vector_add(&joined, *take_earliest(&open));
		open_run(&open, *vector_at(&runs, start->value));
	}
	while (open.count)
		vector_add(&joined, *take_earliest(&open));
	profile->moments = joined;
	break_ties(profile);
}
