#include "analysis/call_times.h"

#include "base/text.h"
#include "profile/code_kinds.h"

#include <math.h>

/* Of the whole difference between the two sides. */
#define LEAST_SHOWN_PART 0.05

static int compare_lengths(const void *left, const void *right)
{
	const struct marked_call *a = left, *b = right;

	return COMPARE(marked_call_length(a), marked_call_length(b)) ?: COMPARE(b->start, a->start);
}

void call_times_make(struct call_times *times, const struct marked_calls *calls,
		     const struct filter *filter)
{
	struct filter by_ids = { .pids = filter->pids, .tids = filter->tids };

	*times = (struct call_times){ calls->name };
	vector_foreach(call, &calls->list) {
		if (!filter_passes_thread(&by_ids, call->pid, call->tid, NULL) ||
		    !filter_passes_time(filter, call->end) ||
		    !filter_passes_length(filter, marked_call_length(call)))
			continue;
		vector_add(&times->calls, *call);
		times->sum += marked_call_length(call);
	}
	vector_sort(&times->calls, compare_lengths);
}

void call_times_free(struct call_times *times)
{
	vector_free(&times->calls);
}

u64 call_times_percentile(const struct call_times *times, double percent)
{
	size_t rank = (size_t)ceil((double)times->calls.count * percent / 100 - 1e-9);

	return marked_call_length(vector_at(&times->calls, MAX(rank, 1) - 1));
}

size_t call_times_count_below(const struct call_times *times, u64 length)
{
	return vector_partition_point(&times->calls, call, marked_call_length(call) < length);
}

u64 call_times_slow_limit(const struct call_times *times)
{
	u64 limit = MAX(2 * call_times_percentile(times, 50), call_times_percentile(times, 90)),
	    unit = 1;

	/* Two digits, since it is shown and may be typed. */
	while (limit / unit >= 100)
		unit *= 10;
	return MAX(limit / unit * unit, 1);
}

void call_contrast_begin(struct call_contrast *contrast, const struct call_times *times, u64 limit)
{
	size_t usual = call_times_count_below(times, limit);

	*contrast = (struct call_contrast){ limit, { usual, times->calls.count - usual } };
	vector_foreach(call, &times->calls) {
		int side = marked_call_length(call) >= limit;

		contrast->means[side] +=
			(double)marked_call_length(call) / (double)contrast->counts[side];
	}
}

static struct call_part *part_for(struct call_contrast *contrast, const char *function,
				  enum thread_state state)
{
	vector_foreach(part, &contrast->parts)
		if (part->state == state && text_equal(part->function, function))
			return part;
	vector_add(&contrast->parts, (struct call_part){ copy_text(function), state });
	return vector_last(&contrast->parts);
}

/* The innermost that is the user's; or else the innermost outside the kernel. */
static const char *blamed_function(const struct profile *profile, const u8 *kinds,
				   const struct tally *tally)
{
	const char *found = NULL;
	u32 depth;

	for (const u32 *stack = tally_stack(tally, &depth); depth--; stack++) {
		const char *name = profile->frames.items[*stack].name;

		if (name && kinds[*stack] == CODE_OWN)
			return name;
		found = found ?: kinds[*stack] == CODE_KERNEL ? NULL : name;
	}
	return found ?: profile->frames.items[tally->self].name ?: "[no name]";
}

void call_contrast_add(struct call_contrast *contrast, int side, const struct selection *selection)
{
	AUTO_FREE u8 *kinds = profile_code_kinds(selection->profile);
	SCOPED(pair_map_free) struct pair_map periods = { 0 };

	vector_foreach(index, &selection->tallies) {
		const struct tally *tally = selected_tally(selection, *index);
		u64 function = KEY(blamed_function(selection->profile, kinds, tally)),
		    state = tally->context->detail.state;

		if (tally->period)
			pair_map_set(&periods, function, state,
				     pair_map_get(&periods, function, state).number +
					     tally->period);
	}
	pair_map_foreach(slot, &periods)
		part_for(contrast, (const char *)(uintptr_t)slot->first,
			 (enum thread_state)slot->second)
			->per_call[side] +=
			(double)slot->value.number / (double)contrast->counts[side];
}

static double increase_of(const struct call_part *part)
{
	return part->per_call[SLOW_CALLS] - part->per_call[USUAL_CALLS];
}

static int compare_parts(const void *left, const void *right)
{
	const struct call_part *a = left, *b = right;

	return COMPARE(increase_of(b), increase_of(a)) ?: strcmp(a->function, b->function);
}

void call_contrast_finish(struct call_contrast *contrast)
{
	double least =
		LEAST_SHOWN_PART * (contrast->means[SLOW_CALLS] - contrast->means[USUAL_CALLS]);

	vector_sort(&contrast->parts, compare_parts);
	while (contrast->parts.count > CONTRAST_ROWS ||
	       (contrast->parts.count && increase_of(vector_last(&contrast->parts)) < least))
		free(contrast->parts.items[--contrast->parts.count].function);
}

void call_contrast_free(struct call_contrast *contrast)
{
	vector_foreach(part, &contrast->parts)
		free(part->function);
	vector_free(&contrast->parts);
}
