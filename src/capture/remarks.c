#include "capture/remarks.h"

#include "base/error.h"

static void add_to_whole(struct remarks *remarks, size_t event, struct share share)
{
	while (remarks->by_event.count <= event)
		vector_add(&remarks->by_event, (struct share){ 0 });
	share_add(vector_at(&remarks->by_event, event), share);
}

static void add(struct remarks *remarks, struct remark seen)
{
	vector_foreach(each, &remarks->list) {
		if (each->text == seen.text && each->event == seen.event) {
			share_add(&each->share, seen.share);
			return;
		}
	}
	vector_add(&remarks->list, seen);
}

void remarks_see(struct remarks *remarks, const struct sample *sample)
{
	struct remark seen = { sample->remark, sample->event->index, { 1, sample->period } };
	enum heap_event kind = event_of_heap(sample->event);

	/* The other events of a heap have the same stacks again. */
	if (kind > HEAP_ALLOC_BYTES && kind < HEAP_EVENTS)
		return;
	add_to_whole(remarks, seen.event, seen.share);
	if (seen.text)
		add(remarks, seen);
}

static struct share fade(struct share share, u32 eighths)
{
	return (struct share){ share.samples * eighths / 8, share.period * eighths / 8 };
}

void remarks_fade(struct remarks *remarks, u32 eighths, struct remarks *newer)
{
	for (size_t i = 0; i < remarks->by_event.count; i++)
		add_to_whole(newer, i, fade(remarks->by_event.items[i], eighths));
	vector_foreach(each, &remarks->list)
		add(newer, (struct remark){ each->text, each->event, fade(each->share, eighths) });
	remarks_free(remarks);
	*remarks = *newer;
	*newer = (struct remarks){ 0 };
}

void remarks_note(const struct remarks *remarks, const struct header *header, text_vector *notes)
{
	struct notices list = { .diverted = notes };
	size_t with_samples = 0;

	vector_foreach(whole, &remarks->by_event)
		with_samples += !!whole->samples;
	vector_foreach(each, &remarks->list) {
		struct note_basis basis = { header->events.items[each->event],
					    *vector_at(&remarks->by_event, each->event),
					    with_samples > 1, &list };

		if (share_is_noticeable(each->share, &basis))
			note_share(each->share, &basis, "of the samples %s", each->text);
	}
}

void remarks_free(struct remarks *remarks)
{
	vector_free(&remarks->by_event);
	vector_free(&remarks->list);
}
