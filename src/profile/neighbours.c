#include "profile/neighbours.h"

/* By function: its place in a list, from 1, and the last tally that counted for it. */
struct mark {
	u32 place, tally;
};

static void count(neighbour_vector *list, struct mark *marks, const struct frame *frame, u32 tally,
		  u64 period)
{
	struct mark *mark = &marks[frame->function];

	if (!mark->place) {
		vector_add(list, (struct neighbour){ frame });
		mark->place = (u32)list->count;
	} else if (mark->tally == tally) {
		return;
	}
	mark->tally = tally;
	list->items[mark->place - 1].period += period;
}

static int compare_neighbours(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;

	return COMPARE(b->period, a->period) ?: frames_compare(a->frame, b->frame);
}

void neighbours_find(struct neighbours *neighbours, const struct selection *selection, u32 function)
{
	const struct profile *profile = selection->profile;
	AUTO_FREE struct mark *callers = NEW_ARRAY(struct mark, profile->function_count);
	AUTO_FREE struct mark *callees = NEW_ARRAY(struct mark, profile->function_count);

	neighbours->inclusive = neighbours->own = 0;
	neighbours->callers.count = neighbours->callees.count = 0;
	/* As in the table, a filter on code chooses rows, and does not take their callees away. */
	vector_foreach(tally, &profile->tallies) {
		u32 index = (u32)(tally - profile->tallies.items);
		bool own = profile->function_of[tally->self] == function, passes = own;
		u32 depth;
		const u32 *stack = tally_stack(tally, &depth);

		if (tally->context->event != selection->events.first ||
		    !context_passes(tally->context, selection->zoom))
			continue;
		for (u32 i = 0; i < depth; i++) {
			/* A nameless sampled address is another function than its copy in the
			 * chain. */
			if (profile->function_of[stack[i]] != function &&
			    (i || !own || profile->frames.items[tally->self].name))
				continue;
			passes = true;
			if (i)
				count(&neighbours->callees, callees,
				      &profile->frames.items[stack[i - 1]], index, tally->period);
			if (i + 1 < depth)
				count(&neighbours->callers, callers,
				      &profile->frames.items[stack[i + 1]], index, tally->period);
		}
		neighbours->inclusive += passes ? tally->period : 0;
		neighbours->own += own ? tally->period : 0;
	}
	vector_sort(&neighbours->callers, compare_neighbours);
	vector_sort(&neighbours->callees, compare_neighbours);
}

void neighbours_free(struct neighbours *neighbours)
{
	vector_free(&neighbours->callers);
	vector_free(&neighbours->callees);
}
