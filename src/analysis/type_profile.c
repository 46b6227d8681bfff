#include "analysis/type_profile.h"

#include "base/text.h"
#include "profile/sites.h"

bool types_are_alike(const struct data_type *a, const struct data_type *b)
{
	return a->size == b->size && text_equal(a->name, b->name);
}

static int compare_types(const void *left, const void *right)
{
	const struct hot_type *a = left, *b = right;

	return COMPARE(b->period, a->period)		    ?:
		       strcmp(a->type->name, b->type->name) ?:
							      COMPARE(a->type->size, b->type->size);
}

void selection_types(const struct selection *selection, const struct catalog *catalog,
		     hot_type_vector *types)
{
	SCOPED(pair_map_free) struct pair_map places = { 0 };

	vector_foreach(index, &selection->tallies) {
		const struct tally *tally = selected_tally(selection, *index);
		const struct frame *frame = &selection->profile->frames.items[tally->self];

		if (!frame->access || !frame->access->type)
			continue;
		u64 place = pair_map_get(&places, KEY(frame->access->identity), 0).number;
		if (!place) {
			struct hot_type made = { frame_data_type(catalog, frame),
						 catalog_find(catalog,
							      frame->location->dso->serial) };

			if (!made.type)
				continue;
			vector_add(types, made);
			pair_map_set(&places, KEY(frame->access->identity), 0,
				     place = types->count);
		}
		struct hot_type *type = vector_at(types, place - 1);
		type->period += tally->period;
		type->estimated |= frame->late;
		vector_add(&type->tallies, *index);
	}
	vector_sort(types, compare_types);
}

void hot_types_free(hot_type_vector *types)
{
	vector_foreach(type, types)
		vector_free(&type->tallies);
	vector_free(types);
}

struct layout_maker {
	struct type_layout *layout;
	const struct selection *selection;
	const struct hot_type *type;
	u64 next_boundary;
};

/* Whether an access lies in a member of a type, and not in one that overlaps its padding. */
static bool lies_in(struct data_type *holder, const struct member *member, u64 offset)
{
	if (holder->kind == TYPE_UNION || member->bits)
		return offset - member->offset < member->size;
	return data_type_member_at(holder, offset) == member;
}

static const struct typed_access *access_of(const struct layout_maker *maker, u32 tally)
{
	return maker->selection->profile->frames
		.items[selected_tally(maker->selection, tally)->self]
		.access;
}

static void add_line(struct layout_maker *maker, enum layout_kind kind, u32 depth,
		     struct member member)
{
	if (kind != LAYOUT_CLOSE && member.offset >= maker->next_boundary) {
		struct member boundary = { .offset = member.offset - member.offset % CACHE_LINE };

		vector_add(&maker->layout->lines,
			   (struct layout_line){ LAYOUT_BOUNDARY, depth, boundary });
		maker->next_boundary = boundary.offset + CACHE_LINE;
	}
	vector_add(&maker->layout->lines, (struct layout_line){ kind, depth, member });
}

/* `tallies` are those that lie in the member. */
static void add_member(struct layout_maker *maker, struct member member, u32 depth,
		       const u32_vector *tallies)
{
	struct weight *weights =
		ARENA_ARRAY(&maker->layout->arena, struct weight, maker->selection->events.count);
	u32 count;
	const struct member *inner = data_type_members(member.type, &count);
	u64 covered = 0;

	count = depth < MAX_TYPE_NESTING ? count : 0;
	vector_foreach(index, tallies) {
		const struct tally *tally = selected_tally(maker->selection, *index);

		weight_add_tally(&weights[tally->context->event - maker->selection->events.first],
				 tally);
	}
	add_line(maker, count ? LAYOUT_OPEN : LAYOUT_MEMBER, depth, member);
	vector_last(&maker->layout->lines)->weights = weights;
	for (u32 i = 0; i < count && maker->layout->lines.count < MOST_LAYOUT_LINES; i++) {
		SCOPED(free_scoped) u32_vector own = { 0 };
		struct member placed = inner[i];

		if (placed.offset > covered)
			add_line(maker, LAYOUT_HOLE, depth + 1,
				 (struct member){ .offset = member.offset + covered,
						  .size = placed.offset - covered });
		covered = MAX(covered, placed.offset + placed.size);
		vector_foreach(index, tallies)
			if (lies_in(member.type, &inner[i],
				    access_of(maker, *index)->offset - member.offset))
				vector_add(&own, *index);
		placed.offset += member.offset;
		add_member(maker, placed, depth + 1, &own);
	}
	if (count && covered < member.size && maker->layout->lines.count < MOST_LAYOUT_LINES)
		add_line(maker, LAYOUT_HOLE, depth + 1,
			 (struct member){ .offset = member.offset + covered,
					  .size = member.size - covered });
	if (count)
		add_line(maker, LAYOUT_CLOSE, depth, member);
}

void type_layout_make(struct type_layout *layout, const struct selection *selection,
		      const struct hot_type *type)
{
	struct layout_maker maker = { layout, selection, type, CACHE_LINE };

	*layout = (struct type_layout){ 0 };
	add_member(&maker, (struct member){ "", type->type, 0, type->type->size }, 0,
		   &type->tallies);
}

void type_layout_free(struct type_layout *layout)
{
	vector_free(&layout->lines);
	arena_free(&layout->arena);
}
