#include "analysis/hot_path.h"

#define LONGEST_PATH 12

/* One stack, on its way outward. */
struct walker {
	const struct tally *tally;
	u32 place; /* of the last frame that it gave */
	u32 own_end; /* from here on outward, it has none of the user's frames */
	const struct frame *next; /* or NULL */
};

struct search {
	const struct profile *profile;
	const u8 *kinds;
	struct hot_path *path;
	const struct frame *function;
};

static bool is_worth_naming(const struct search *search, const struct walker *walker, u32 place)
{
	const u32 *stack = walker->tally->stack;
	const struct frame *frame = &search->profile->frames.items[stack[place]];
	enum code_kind kind = search->kinds[stack[place]];

	if (frame->cut)
		return true;
	if (frame_is_nameless(frame))
		return false;
	if (!walker->own_end)
		return kind != CODE_KERNEL ||
		       search->kinds[stack[walker->tally->depth - 1]] == CODE_KERNEL;
	return kind == CODE_OWN || (place + 1 < walker->own_end && kind != CODE_KERNEL &&
				    search->kinds[stack[place + 1]] == CODE_OWN);
}

/* Recursion names a function once. */
static bool is_named_already(const struct search *search, const struct frame *frame)
{
	vector_foreach(each, &search->path->frames)
		if ((*each)->function == frame->function)
			return true;
	return frame->function == search->function->function;
}

static void step(const struct search *search, struct walker *walker)
{
	for (walker->next = NULL; !walker->next && ++walker->place < walker->tally->depth;) {
		const struct frame *frame =
			&search->profile->frames.items[walker->tally->stack[walker->place]];

		if (is_worth_naming(search, walker, walker->place) &&
		    !is_named_already(search, frame))
			walker->next = frame;
	}
}

/* The heaviest of the walkers' next frames, which is NULL if most stacks end here. */
static const struct frame *heaviest_next(const struct walker *walkers, size_t count, u64 *most)
{
	SCOPED(pair_map_free) struct pair_map periods = { 0 };
	const struct frame *best = NULL;

	for (const struct walker *each = walkers; each < walkers + count; each++) {
		u64 key = each->next ? each->next->function + 1ULL : 0;

		pair_map_set(&periods, key, 0,
			     (pair_map_get(&periods, key, 0).number ?: 1) + each->tally->period);
	}
	*most = 0;
	for (const struct walker *each = walkers; each < walkers + count; each++) {
		u64 period = pair_map_get(&periods, each->next ? each->next->function + 1ULL : 0, 0)
				     .number -
			     1;

		if (period > *most || (period == *most && each->next &&
				       (!best || frames_compare(each->next, best) < 0)))
			best = each->next;
		*most = MAX(*most, period);
	}
	return best;
}

void hot_path_find(struct hot_path *path, const struct profile *profile, const u8 *kinds,
		   const passage_vector *passages)
{
	AUTO_VECTOR(struct walker) walkers = { 0 };
	struct search search = { profile, kinds, path };
	u64 whole = 0, period;

	*path = (struct hot_path){ 0 };
	vector_foreach(passage, passages) {
		const struct tally *tally = &profile->tallies.items[passage->tally];
		struct walker walker = { tally, passage->skipped, tally->depth };

		while (walker.own_end && kinds[tally->stack[walker.own_end - 1]] != CODE_OWN)
			walker.own_end--;
		search.function =
			&profile->frames.items[passage->skipped ? tally->stack[passage->skipped] :
								  tally->self];
		whole += tally->period;
		vector_add(&walkers, walker);
	}
	for (path->period = whole; walkers.count; path->period = period) {
		size_t kept = 0;

		vector_foreach(walker, &walkers)
			step(&search, walker);

		const struct frame *next = heaviest_next(walkers.items, walkers.count, &period);
		/* Beyond its first step, a path must hold most of the samples. */
		path->goes_on = next && path->frames.count &&
				((period < path->period && 2 * period <= whole) ||
				 path->frames.count == LONGEST_PATH);
		if (!next || path->goes_on)
			return;
		vector_add(&path->frames, next);
		vector_foreach(walker, &walkers)
			if (walker->next && walker->next->function == next->function)
				walkers.items[kept++] = *walker;
		walkers.count = kept;
	}
}
