#include "analysis/block_cycles.h"

#include "base/text.h"

static bool is_in_one_function(const struct location *first, const struct location *last)
{
	return first && last && first->symbol && first->symbol == last->symbol &&
	       first->address <= last->address;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct block_cycles *a = left, *b = right;
	const struct location *start = a->first->location, *other_start = b->first->location;

	return COMPARE(b->cycles, a->cycles)				?:
		       strcmp(start->dso->path, other_start->dso->path) ?:
		       COMPARE(start->address, other_start->address)	?:
		       COMPARE(a->last->location->address, b->last->location->address);
}

struct error *block_cycles_find(const struct profile *profile, u32 event,
				block_cycles_vector *blocks)
{
	SCOPED(pair_map_free) struct pair_map places = { 0 };

	vector_foreach(tally, &profile->blocks) {
		const struct frame *first = tally->context->other,
				   *last = &profile->frames.items[tally->self];

		if (!first || !tally->period || tally->context->event != event ||
		    !context_passes(tally->context, NULL) ||
		    !frame_passes(last, profile->options.filter) ||
		    !is_in_one_function(first->location, last->location))
			continue;

		u64 place = pair_map_get(&places, KEY(first->location), KEY(last->location)).number;
		if (!place) {
			vector_add(blocks, (struct block_cycles){ first, last });
			pair_map_set(&places, KEY(first->location), KEY(last->location),
				     place = blocks->count);
		}
		vector_at(blocks, place - 1)->cycles += tally->period;
		vector_at(blocks, place - 1)->runs += tally->samples;
	}
	vector_sort(blocks, compare_blocks);
	if (blocks->count)
		return NULL;
	return error_new(
		"%s has no branch records with cycles in functions that have names. Record "
		"with -b, on a CPU such as Intel's since Skylake.",
		profile->header.path);
}

bool block_cycles_match(const struct block_cycles *one, const struct block_cycles *other)
{
	const struct location *a = one->first->location, *b = other->first->location;

	return a->offset == b->offset &&
	       one->last->location->offset == other->last->location->offset &&
	       text_equal(a->symbol->name, b->symbol->name) &&
	       text_equal(a->dso->name, b->dso->name);
}

u64 block_cycles_hash(const struct block_cycles *block)
{
	const struct location *start = block->first->location;

	return hash_bytes(start->symbol->name, strlen(start->symbol->name),
			  hash_pair(start->offset, block->last->location->offset));
}
