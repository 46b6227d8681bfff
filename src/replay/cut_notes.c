#include "replay/cut_notes.h"

#include "base/error.h"
#include "binary/unwind_rules.h"
#include "replay/chain.h"
#include "replay/remedies.h"

void cut_stacks_add(struct cut_stacks *cuts, struct blame last, u64 address, bool alone)
{
	share_add(&cuts->all, last.share);
	if (last.binary && binary_lacks_rule(last.binary, address))
		blame_add(&cuts->no_rule, last);
	else
		share_add(alone ? &cuts->without_stack : &cuts->too_deep, last.share);
}

void cut_stacks_add_sample(struct cut_stacks *cuts, const struct sample *sample,
			   const struct scene *scene)
{
	if (!sample->chain_length || sample->chain[sample->chain_length - 1] != CHAIN_CUT)
		return;

	struct chain_walk walk = chain_walk(sample->chain, sample->chain_length - 1, UINT32_MAX);
	u64 last = 0;

	for (u64 address; chain_next(&walk, &address);)
		last = address;

	const struct mapping *mapping =
		walk.place ? space_find(scene_space(scene, walk.cpumode), last) : NULL;
	cut_stacks_add(cuts,
		       (struct blame){ mapping ? mapping->binary : NULL,
				       scene->user,
				       { 1, sample->period } },
		       mapping ? mapping_offset(mapping, last) : 0,
		       sample->cpumode == PERF_RECORD_MISC_KERNEL && walk.place <= 1);
}

void cut_stacks_free(struct cut_stacks *cuts)
{
	blame_list_free(&cuts->no_rule);
}

static const char *remedy_for_generated_code(enum runtime runtime)
{
	switch (runtime) {
	case RUNTIME_JAVA:
		return "Java's code keeps frame pointers only under -XX:+PreserveFramePointer";
	case RUNTIME_NODE:
		return "Some of Node's code sets up no frame, and no option changes that";
	case RUNTIME_PYTHON:
		return "That generated code has no frame pointers to follow. If Python ran with -X "
		       "perf or PYTHONPERFSUPPORT, leave that out for whole native stacks";
	default:
		return "That generated code has no frame pointers to follow. Have its compiler "
		       "keep them";
	}
}

static char *remedy_for_rules(const struct blame *blame)
{
	if (binary_is_generated(blame->binary))
		return copy_text(remedy_for_generated_code(runtime_in(blame->space)));
	if (binary_is_lost(blame->binary))
		return remedy_for_names(blame->binary, blame->space);
	if (binary_origin(blame->binary) != ORIGIN_OWN)
		return copy_text("That code has no unwind tables. If it keeps frame pointers, "
				 "--call-graph fp can follow it");
	return copy_text("That code has no unwind tables. Build it with "
			 "-fasynchronous-unwind-tables, or try --call-graph fp");
}

static const char *remedy_for_depth(const struct event *event)
{
	return attr_has_stack_copy(&event->attr) ?
		       "Record with `sear record -g`, which reads the rest" :
		       "Try --call-graph fp on a build with frame pointers";
}

void note_cut_stacks(struct cut_stacks *cuts, const struct note_basis *basis)
{
	if (!share_is_noticeable(cuts->all, basis))
		return;
	note_share(cuts->all, basis,
		   "of the stacks are cut: they end in " CUT_FRAME_NAME
		   ", and their outer callers count for too little.");
	blame_list_rank(&cuts->no_rule, basis);
	vector_foreach(blame, &cuts->no_rule.entries) {
		AUTO_FREE char *remedy = remedy_for_rules(blame);

		notice("  %.1f%% end in %s. %s.", share_percent(blame->share, basis),
		       blame->binary->label, remedy);
	}
	if (share_is_noticeable(cuts->without_stack, basis))
		notice("  %.1f%% were in the kernel while a process had no stack to copy, as in "
		       "exec and exit. Sample user space only (:u) to leave those out.",
		       share_percent(cuts->without_stack, basis));
	if (share_is_noticeable(cuts->too_deep, basis))
		notice("  %.1f%% go on beyond the copy of the stack. %s.",
		       share_percent(cuts->too_deep, basis), remedy_for_depth(basis->event));
}
