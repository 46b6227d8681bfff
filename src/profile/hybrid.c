#include "profile/hybrid.h"

#include "base/text.h"
#include "perfdata/core_events.h"

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Also an event of one kind alone, so that it compares with a run on the other. Arm's names do not
 * tell whether there is another kind. */
static bool is_of_hybrid(const struct event *event)
{
	return core_event_names_kind(event->name) &&
	       (text_starts(event->name, "cpu_") ||
		(is_generic(&event->attr) && event->attr.config >> PERF_PMU_TYPE_SHIFT));
}

static void forget_kind(struct header *header, struct event *event)
{
	AUTO_FREE char *name = core_event_plain_name(event->name);

	event->name = intern_text(&header->pool, name);
	if (is_generic(&event->attr))
		event->attr.config &= PERF_HW_EVENT_MASK;
}

/* Leaves each event's new index in `places`. */
static void merge_events(struct header *header, u32 *places)
{
	struct event **events = header->events.items;
	u32 kept = 0, old_leader = UINT32_MAX, leader = 0;

	for (u32 i = 0; i < header->events.count; i++) {
		struct event *event = events[i];

		if (places[i] != i) {
			struct event *first = events[places[i] = places[places[i]]];

			vector_foreach(id, &event->ids)
				header_add_id(header, first, *id);
			vector_free(&event->ids);
			if (core_event_names_kind(first->name))
				forget_kind(header, first);
			continue;
		}
		if (is_of_hybrid(event))
			forget_kind(header, event);
		leader = event->leader == old_leader ? leader : kept;
		old_leader = event->leader;
		event->leader = leader;
		event->index = places[i] = kept;
		events[kept++] = event;
		events[leader]->members = kept - leader;
	}
	header->events.count = kept;
}

static void merge_counts(struct record_counts *counts, const u32 *places, size_t count)
{
	size_t known = MIN(counts->by_event.count, count);

	for (size_t i = 0; i < known; i++) {
		struct event_counts own = counts->by_event.items[i];
		struct event_counts *sum = &counts->by_event.items[places[i]];

		if (places[i] == i)
			continue;
		counts->by_event.items[i] = (struct event_counts){ 0 };
		sum->samples += own.samples;
		sum->lost_samples += own.lost_samples;
		sum->missed = sum->missed.period > own.missed.period ? sum->missed : own.missed;
	}
}

/* Tallies share their contexts. */
static void move_context(struct pair_map *moved, const struct tally *tally, const u32 *places)
{
	struct context *context = (struct context *)tally->context;

	if (pair_map_get(moved, KEY(context), 0).number)
		return;
	pair_map_set(moved, KEY(context), 0, 1);
	context->event = places[context->event];
}

void profile_merge_cores(struct profile *profile)
{
	struct header *header = &profile->header;
	size_t count = header->events.count;
	AUTO_VECTOR(const char *) names = { 0 };
	SCOPED(pair_map_free) struct pair_map moved = { 0 };
	bool has_kinds = false;

	vector_foreach(event, &header->events) {
		vector_add(&names, (*event)->name);
		has_kinds |= core_event_names_kind((*event)->name);
	}
	if (!has_kinds)
		return;

	AUTO_FREE u32 *places = core_events_match(names.items, count);
	merge_events(header, places);
	merge_counts(&profile->counts, places, count);
	for (size_t i = 0; i < MIN(count, profile->formats.count); i++)
		profile->formats.items[places[i]] = profile->formats.items[i];
	vector_foreach(tally, &profile->tallies)
		move_context(&moved, tally, places);
	vector_foreach(tally, &profile->blocks)
		move_context(&moved, tally, places);
}
