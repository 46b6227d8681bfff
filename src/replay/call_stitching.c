#include "replay/call_stitching.h"

#include "base/text.h"

#define MOST_CALLS 1024

struct last_calls {
	VECTOR(struct branch) calls; /* innermost first */
	u64 own_count; /* of those that the CPU gave */
	u64 top; /* the register of the first */
};

static bool has_registers(const struct perf_event_attr *attr)
{
	return attr_has_call_branches(attr) &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
}

static void read_depth(struct cursor *capabilities, u32 *depth)
{
	for (u32 count = cursor_u32(capabilities); count && !capabilities->overrun; count--) {
		const char *name = cursor_sized_text(capabilities);
		u64 value;

		if (text_to_u64(cursor_sized_text(capabilities), 10, &value) &&
		    text_equal(name, "branches") && value <= MOST_CALLS)
			*depth = (u32)value;
	}
}

struct error *call_stitching_depth(const struct header *header, u32 *depth)
{
	struct cursor own = header->features[FEATURE_CPU_PMU_CAPS],
		      each = header->features[FEATURE_PMU_CAPS];

	*depth = 0;
	read_depth(&own, depth);
	for (u32 count = cursor_u32(&each); count && !*depth && !each.overrun; count--) {
		read_depth(&each, depth);
		cursor_sized_text(&each);
	}
	if (*depth && header_any(header, has_registers))
		return NULL;
	return error_new(
		"--stitch-lbr needs a recording of `perf record --call-graph lbr`, from Linux "
		"5.7 on, and %s is none. `sear record -g` gives whole stacks.",
		header->path);
}

/* The number of the last sample's calls that the new ones stand for, or 0 if they do not agree. */
static u64 count_shared(const struct last_calls *last, const struct branch *calls, u32 depth,
			u64 top)
{
	u64 oldest = (last->top + depth - (top + 1) % depth) % depth;

	return oldest < last->own_count && !memcmp(&last->calls.items[oldest], &calls[depth - 1],
						   sizeof(*calls)) ?
		       oldest + 1 :
		       0;
}

void call_stitcher_extend(struct call_stitcher *stitcher, u32 depth, struct sample *sample)
{
	struct sample_extras *extra = &sample->extra;

	if (!has_registers(&sample->event->attr) || !extra->branches)
		return;

	struct last_calls *last = pair_map_get(&stitcher->threads, (u32)sample->tid, 0).pointer;
	struct last_calls now = { .own_count = extra->branch_count,
				  .top = ((const raw_u64 *)extra->branches)[-1] % depth };
	u64 shared = last && extra->branch_count == depth ?
			     count_shared(last, extra->branches, depth, now.top) :
			     0;

	for (u64 i = 0; i < extra->branch_count; i++)
		vector_add(&now.calls, extra->branches[i]);
	for (u64 i = shared; shared && i < last->calls.count && now.calls.count < MOST_CALLS; i++)
		vector_add(&now.calls, last->calls.items[i]);
	if (!last)
		pair_map_set_pointer(&stitcher->threads, (u32)sample->tid, 0,
				     last = NEW(struct last_calls));
	vector_free(&last->calls);
	*last = now;
	extra->branches = now.calls.items;
	extra->branch_count = now.calls.count;
}

void call_stitcher_free(struct call_stitcher *stitcher)
{
	pair_map_foreach(slot, &stitcher->threads) {
		vector_free(&((struct last_calls *)slot->value.pointer)->calls);
		free(slot->value.pointer);
	}
	pair_map_free(&stitcher->threads);
}
