#include "profile/call_tree.h"

#include <math.h>

#define PREFETCH_DISTANCE 48

/* What is left of one stack. */
struct call_path {
	const u32 *next;
	u64 period, samples;
	u32 left;
	u32 branch;
};

/* The paths that go on to one function. */
struct call_branch {
	u64 period, samples;
	const struct frame *frame;
	u32 start, count, filled;
};

static inline const u32 *keys_of(const struct call_tree *tree)
{
	return tree->own_keys ?: tree->profile->function_of;
}

/* Each is the number of the first frame that has it. */
static u32 *make_keys(const struct profile *profile, enum branch_key key)
{
	SCOPED(pair_map_free) struct pair_map firsts = { 0 };
	u32 *keys = NEW_ARRAY(u32, profile->frames.count);

	for (u32 i = 0; i < profile->frames.count; i++) {
		const struct frame *frame = &profile->frames.items[i];
		u64 place = key == BRANCH_BY_LINE && frame->line ? KEY(frame->line) :
			    frame->location			 ? frame->location->address :
								   frame->ip;

		if (!pair_map_get(&firsts, frame->function, place).number)
			pair_map_set(&firsts, frame->function, place, i + 1ULL);
		keys[i] = (u32)pair_map_get(&firsts, frame->function, place).number - 1;
	}
	return keys;
}

static inline u32 key_at(const struct call_tree *tree, const struct call_path *path, u32 ahead)
{
	return keys_of(tree)[path->next[(s64)ahead * tree->step]];
}

/* The number of frames that all the paths have in common. They agree on the first. */
static u32 shared_length(const struct call_tree *tree, const struct call_path *paths, u32 count)
{
	u32 length = paths->left;

	for (u32 i = 1; i < count && length > 1; i++) {
		u32 same = 1, most = MIN(length, paths[i].left);

		while (same < most && key_at(tree, &paths[i], same) == key_at(tree, paths, same))
			same++;
		length = same;
	}
	return length;
}

/* Heaviest first. Among equals, by binary and address, which is mostly perf's order. */
static int compare_branches(const void *left, const void *right)
{
	const struct call_branch *a = left, *b = right;
	struct subject first = { .frame = a->frame }, second = { .frame = b->frame };

	return COMPARE(b->period, a->period)				     ?:
		       sort_keys[KEY_DSO].compare(&first, &second)	     ?:
		       COMPARE(frame_place(b->frame), frame_place(a->frame)) ?:
		       sort_keys[KEY_SYMBOL].compare(&first, &second)	     ?:
		       COMPARE(a->frame->ip, b->frame->ip);
}

/* Moves the paths past the node, and appends a branch for each function that comes next. */
static void find_branches(struct call_tree *tree, struct call_node *node, struct call_path *paths,
			  u32 count)
{
	const struct profile *profile = tree->profile;
	const u32 *keys = keys_of(tree), length = node->length;
	const s64 stride = (s64)length * tree->step;
	size_t base = tree->branches.count;
	u32 *branch_of = tree->branch_of;

	for (struct call_path *path = paths; path < paths + count; path++) {
		if (path + PREFETCH_DISTANCE < paths + count)
			__builtin_prefetch(path[PREFETCH_DISTANCE].next + stride);
		path->left -= length;
		if (!path->left) {
			node->own_period += path->period;
			node->own_samples += path->samples;
			continue;
		}
		path->next += stride;

		u32 *slot = &branch_of[keys[*path->next]];
		if (!*slot) {
			vector_add(&tree->branches,
				   (struct call_branch){
					   .frame = &profile->frames.items[*path->next] });
			*slot = (u32)tree->branches.count;
		}
		struct call_branch *branch = &tree->branches.items[*slot - 1];
		path->branch = *slot - 1;
		branch->period += path->period;
		branch->samples += path->samples;
		branch->count++;
	}
	for (size_t i = base; i < tree->branches.count; i++)
		branch_of[keys[tree->branches.items[i].frame - profile->frames.items]] = 0;
}

/* Gathers each kept branch's paths in one place, and drops the other branches. */
static void keep_branches(struct call_tree *tree, size_t base, u64 least,
			  const struct call_path *paths, u32 count, struct call_path *sorted)
{
	struct call_branch *branches = tree->branches.items;
	size_t kept = base;
	u32 used = 0;

	for (size_t i = base; i < tree->branches.count; i++) {
		branches[i].start = used;
		used += branches[i].period >= least ? branches[i].count : 0;
	}
	for (const struct call_path *path = paths; used && path < paths + count; path++) {
		if (path->left && branches[path->branch].period >= least) {
			struct call_branch *branch = &branches[path->branch];

			sorted[branch->start + branch->filled++] = *path;
		}
	}
	for (size_t i = base; i < tree->branches.count; i++)
		if (branches[i].period >= least)
			branches[kept++] = branches[i];
	tree->branches.count = kept;
	if (kept > base + 1)
		qsort(branches + base, kept - base, sizeof(*branches), compare_branches);
}

/* The two arrays of paths swap roles at each level where the paths have to be sorted. */
static void grow(struct call_tree *tree, struct call_node *node, struct call_path *paths,
		 struct call_path *spare, u32 count)
{
	size_t base = tree->branches.count;

	find_branches(tree, node, paths, count);
	u64 least = (u64)ceil((double)(node->period - node->own_period) * tree->least_share);
	least = MAX(least, tree->least);
	if (tree->branches.count == base + 1 && tree->branches.items[base].count == count &&
	    node->period >= least) {
		struct call_path *sorted = paths;

		paths = spare;
		spare = sorted;
	} else {
		keep_branches(tree, base, least, paths, count, spare);
	}

	node->child_count = (u32)(tree->branches.count - base);
	node->children = ARENA_ARRAY(&tree->nodes, struct call_node, node->child_count);
	for (u32 i = 0; i < node->child_count; i++) {
		struct call_branch branch = tree->branches.items[base + i];
		struct call_path *own = spare + branch.start;

		node->children[i] =
			(struct call_node){ .frames = own->next,
					    .length = shared_length(tree, own, branch.count),
					    .period = branch.period,
					    .samples = branch.samples };
		grow(tree, &node->children[i], own, paths + branch.start, branch.count);
	}
	tree->branches.count = base;
}

void call_tree_grow(struct call_tree *tree, const struct profile *profile,
		    const struct passage *passages, u32 count, bool backwards)
{
	u32 used = 0;

	arena_free(&tree->nodes);
	tree->profile = profile;
	tree->step = backwards ? -1 : 1;
	tree->root = (struct call_node){ 0 };
	if (tree->key && !tree->own_keys)
		tree->own_keys = make_keys(profile, tree->key);
	tree->branch_of =
		tree->branch_of ?:
			NEW_ARRAY(u32, tree->key ? profile->frames.count : profile->function_count);
	vector_reserve(&tree->paths, count);
	vector_reserve(&tree->spare, count);
	for (u32 i = 0; i < count; i++) {
		const struct tally *tally = &profile->tallies.items[passages[i].tally];
		u32 skipped = passages[i].skipped, depth;
		const u32 *stack = tally_stack(tally, &depth);

		if (i + PREFETCH_DISTANCE < count) {
			const struct tally *later =
				&profile->tallies.items[passages[i + PREFETCH_DISTANCE].tally];

			__builtin_prefetch(&later->period);
			__builtin_prefetch(&later->depth);
		}
		if (!tally->depth && !tree->with_chainless)
			continue;
		tree->paths.items[used++] =
			(struct call_path){ stack + (backwards ? depth - 1 - skipped : skipped),
					    tally->period, tally->samples, depth - skipped, 0 };
		tree->root.period += tally->period;
		tree->root.samples += tally->samples;
	}
	grow(tree, &tree->root, tree->paths.items, tree->spare.items, used);
}

void call_tree_build(struct call_tree *tree, const struct table *table, const struct row *row)
{
	call_tree_grow(tree, table->profile, row->passages, row->passage_count,
		       table->query->options.callers_first);
}

void call_tree_free(struct call_tree *tree)
{
	arena_free(&tree->nodes);
	free(tree->branch_of);
	free(tree->own_keys);
	vector_free(&tree->paths);
	vector_free(&tree->spare);
	vector_free(&tree->branches);
	*tree = (struct call_tree){ 0 };
}
