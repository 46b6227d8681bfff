#include "profile/selection.h"

static bool has_samples(const struct profile *profile, struct event_range range)
{
	for (u32 i = range.first; i < range.first + range.count; i++) {
		const struct event *event = profile->header.events.items[i];

		if (record_counts_of(&profile->counts, event).samples ||
		    event->attr.sample_type & PERF_SAMPLE_READ)
			return true;
	}
	return false;
}

void event_ranges(const struct profile *profile, enum choice group, bool with_empty,
		  event_range_vector *ranges)
{
	const struct header *header = &profile->header;
	struct event_range range = { .forced = group == CHOICE_YES };

	vector_foreach(event, &header->events)
		range.forced &= (*event)->members <= 1;
	for (; range.first < header->events.count; range.first += range.count) {
		range.count = range.forced	 ? (u32)header->events.count :
			      group == CHOICE_NO ? 1 :
						   header->events.items[range.first]->members;
		if (with_empty || has_samples(profile, range))
			vector_add(ranges, range);
	}
}

void selection_make(struct selection *selection, const struct profile *profile,
		    struct event_range events, const struct filter *zoom)
{
	*selection = (struct selection){ profile, events, zoom,
					 .totals = NEW_ARRAY(struct weight, events.count) };
	vector_foreach(tally, &profile->tallies) {
		const struct frame *frame = &profile->frames.items[tally->self];
		u32 event = tally->context->event - events.first;

		if (event >= events.count)
			continue;
		selection->totals[event].period += tally->period;
		selection->totals[event].samples += tally->samples;
		if (context_passes(tally->context, zoom) &&
		    frame_passes(frame, profile->options.filter) && frame_passes(frame, zoom))
			vector_add(&selection->tallies, (u32)(tally - profile->tallies.items));
	}
}

void selection_free(struct selection *selection)
{
	vector_free(&selection->tallies);
	free(selection->totals);
	selection->totals = NULL;
}

static int compare_functions(const void *left, const void *right)
{
	const struct hot_function *one = left, *other = right;
	const struct location *a = one->location, *b = other->location;

	return COMPARE(other->period, one->period)		   ?:
		       COMPARE(other->any_period, one->any_period) ?:
		       strcmp(a->symbol->name, b->symbol->name)	   ?:
		       strcmp(a->dso->path, b->dso->path)	   ?:
		       COMPARE(a->symbol->start, b->symbol->start) ?:
		       memcmp(&a->dso->id, &b->dso->id, sizeof(a->dso->id));
}

static struct hot_function *function_for(hot_function_vector *functions, struct pair_map *places,
					 const struct location *location)
{
	u64 place = pair_map_get(places, KEY(location->symbol), KEY(location->dso)).number;

	if (!place) {
		vector_add(functions, (struct hot_function){ location });
		pair_map_set(places, KEY(location->symbol), KEY(location->dso),
			     place = functions->count);
	}
	return vector_at(functions, place - 1);
}

void selection_functions(const struct selection *selection, hot_function_vector *functions)
{
	const struct profile *profile = selection->profile;
	SCOPED(pair_map_free) struct pair_map places = { 0 };

	vector_foreach(index, &selection->tallies) {
		const struct tally *tally = selected_tally(selection, *index);
		const struct location *location = profile->frames.items[tally->self].location;

		if (!location || !location->symbol)
			continue;
		struct hot_function *function = function_for(functions, &places, location);
		function->period +=
			tally->context->event == selection->events.first ? tally->period : 0;
		function->any_period += tally->period;
		vector_add(&function->tallies, *index);
	}
	vector_foreach(block, &profile->blocks) {
		const struct frame *frame = &profile->frames.items[block->self];

		if (frame->location && frame->location->symbol &&
		    block->context->event - selection->events.first < selection->events.count &&
		    context_passes(block->context, selection->zoom) &&
		    frame_passes(frame, profile->options.filter))
			function_for(functions, &places, frame->location);
	}
	vector_sort(functions, compare_functions);
}

void hot_functions_free(hot_function_vector *functions)
{
	vector_foreach(function, functions)
		vector_free(&function->tallies);
	vector_free(functions);
}

const struct location *hottest_location(const struct profile *profile, const struct frame *frame)
{
	SCOPED(pair_map_free) struct pair_map periods = { 0 };
	const struct location *best = frame->location;
	u64 most = 0;

	for (size_t i = 0; profile->readable && i < profile->tallies.count; i++) {
		const struct tally *tally = &profile->tallies.items[i];
		const struct location *own = profile->frames.items[tally->self].location;

		if (profile->function_of[tally->self] != frame->function || !own || !own->symbol)
			continue;
		u64 period = pair_map_get(&periods, KEY(own->symbol), KEY(own->dso)).number +
			     tally->period + 1;

		pair_map_set(&periods, KEY(own->symbol), KEY(own->dso), period);
		best = period > most ? own : best;
		most = MAX(most, period);
	}
	return best;
}
