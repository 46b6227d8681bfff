#include "replay/space.h"

#include "binary/catalog.h"

/* A treap: ordered by address, and a heap by a hash of the address, which keeps it shallow. */
struct space {
	const struct space *low, *high;
	const struct mapping *mapping;
};

static u64 rank(const struct mapping *mapping)
{
	return hash_pair(mapping->start, 0);
}

static const struct space *node(struct arena *arena, const struct space *low,
				const struct mapping *mapping, const struct space *high)
{
	return arena_copy(arena, &(struct space){ low, high, mapping }, sizeof(struct space));
}

static void split(struct arena *arena, const struct space *space, u64 address,
		  const struct space **low, const struct space **high)
{
	if (!space) {
		*low = *high = NULL;
	} else if (space->mapping->start < address) {
		split(arena, space->high, address, low, high);
		*low = node(arena, space->low, space->mapping, *low);
	} else {
		split(arena, space->low, address, low, high);
		*high = node(arena, *high, space->mapping, space->high);
	}
}

static const struct space *join(struct arena *arena, const struct space *low,
				const struct space *high)
{
	if (!low || !high)
		return low ?: high;
	if (rank(low->mapping) > rank(high->mapping))
		return node(arena, low->low, low->mapping, join(arena, low->high, high));
	return node(arena, join(arena, low, high->low), high->mapping, high->high);
}

static const struct space *insert(struct arena *arena, const struct space *space,
				  const struct mapping *mapping)
{
	const struct space *low, *high;

	if (!space || rank(mapping) > rank(space->mapping)) {
		split(arena, space, mapping->start, &low, &high);
		return node(arena, low, mapping, high);
	}
	if (mapping->start < space->mapping->start)
		return node(arena, insert(arena, space->low, mapping), space->mapping, space->high);
	return node(arena, space->low, space->mapping, insert(arena, space->high, mapping));
}

static const struct space *insert_part(struct arena *arena, const struct space *space,
				       const struct mapping *whole, u64 start, u64 end)
{
	struct mapping part = *whole;

	part.start = start;
	part.end = end;
	part.offset = mapping_offset(whole, start);
	return start < end ? insert(arena, space, arena_copy(arena, &part, sizeof(part))) : space;
}

const struct space *space_unmap(struct arena *arena, const struct space *space, u64 start, u64 end)
{
	const struct mapping *first = space_next(space, start), *last = space_find(space, end - 1);
	const struct space *low, *covered, *high;

	if (start >= end || !first || first->start >= end)
		return space;
	split(arena, space, first->start, &low, &high);
	split(arena, high, end, &covered, &high);
	space = insert_part(arena, join(arena, low, high), first, first->start, start);
	return last ? insert_part(arena, space, last, end, last->end) : space;
}

const struct space *space_map(struct arena *arena, const struct space *space,
			      struct mapping mapping)
{
	const struct mapping *old = space_find(space, mapping.start);

	/* JIT compilers change the protection of their code all the time, and each change is a
	 * record. */
	if (old && old->end >= mapping.end && old->binary == mapping.binary &&
	    old->executable >= mapping.executable && old->program == mapping.program &&
	    mapping_offset(old, mapping.start) == mapping.offset)
		return space;
	return insert_part(arena, space_unmap(arena, space, mapping.start, mapping.end), &mapping,
			   mapping.start, mapping.end);
}

const struct space *space_copy(struct arena *arena, const struct space *space, u32 first,
			       struct pair_map *kept)
{
	if (!space)
		return NULL;

	const struct space *low = space_copy(arena, space->low, first, kept),
			   *high = space_copy(arena, space->high, first, kept);
	if (space->mapping->program < first)
		return join(arena, low, high);
	pair_map_set(kept, KEY(space->mapping->binary), 0, KEPT_WHOLE);
	return node(arena, low, arena_copy(arena, space->mapping, sizeof(struct mapping)), high);
}

u32 space_program(const struct space *space)
{
	if (!space)
		return 0;
	u32 low = space_program(space->low), high = space_program(space->high);
	return MAX(space->mapping->program, MAX(low, high));
}

const struct mapping *space_next(const struct space *space, u64 address)
{
	const struct mapping *next = NULL;

	while (space) {
		if (space->mapping->end <= address) {
			space = space->high;
			continue;
		}
		next = space->mapping;
		space = next->start > address ? space->low : NULL;
	}
	return next;
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	const struct mapping *next = space_next(space, address);

	return next && next->start <= address ? next : NULL;
}
