#include "unwind/last_callers.h"

void last_callers_free(struct last_callers *last)
{
	vector_free(&last->kept);
	vector_free(&last->run);
}

void last_callers_begin(struct last_callers *last, const struct space *space)
{
	if (last->space != space)
		last->kept.count = 0;
	last->space = space;
	last->unpassed = last->kept.count;
	last->run.count = 0;
}

static void put_run_after(struct last_callers *last, size_t count)
{
	last->kept.count = count;
	while (last->run.count)
		vector_add(&last->kept, last->run.items[--last->run.count]);
}

void last_callers_keep_run(struct last_callers *last, bool migrates)
{
	put_run_after(last, 0);
	last->migrates = migrates;
}

/* Writes the addresses of the first so many frames, from the innermost on, up to one whose
 * words have changed. Gives the number of frames that are left. */
static size_t confirm(const struct reached_frame *frames, size_t count, struct stack_region region,
		      u64 *addresses)
{
	for (; count; count--) {
		const struct reached_frame *frame = &frames[count - 1];
		const u8 *top = region.bytes + (frame->stack_pointer - region.start);

		if (*(const raw_u64 *)(top - frame->return_depth) != frame->return_address ||
		    (frame->link_depth &&
		     *(const raw_u64 *)(top - frame->link_depth) != frame->frame_pointer))
			break;
		*addresses++ = frame->address;
	}
	return count;
}

const struct reached_frame *last_callers_meet(struct last_callers *last,
					      const struct reached_frame *frame,
					      const struct stack_region *region,
					      u64_vector *addresses, size_t most)
{
	const struct reached_frame *kept = last->kept.items;

	vector_add(&last->run, *frame);
	while (last->unpassed && kept[last->unpassed - 1].stack_pointer < frame->stack_pointer)
		last->unpassed--;
	if (!last->unpassed)
		return NULL;

	size_t callers = last->unpassed - 1;
	if (kept[callers].stack_pointer != frame->stack_pointer ||
	    kept[callers].return_address != frame->return_address ||
	    kept[callers].frame_pointer != frame->frame_pointer ||
	    addresses->count + callers > most || kept->stack_pointer - region->start > region->size)
		return NULL;
	last->unpassed = confirm(kept, callers, *region, addresses->items + addresses->count);
	if (last->unpassed)
		return NULL;
	addresses->count += callers;
	put_run_after(last, callers);
	return last->kept.items;
}
