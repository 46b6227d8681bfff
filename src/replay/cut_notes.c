#include "replay/cut_notes.h"

#include "base/error.h"
#include "base/text.h"
#include "binary/files.h"
#include "replay/chain.h"
#include "replay/remedies.h"
#include "rules/unwind_rules.h"

/* Without its symbols, the unwinder takes the frames of V8's built-in code for those of C. */
static bool is_in_stripped_builtin(struct binary *binary, u64 offset)
{
	if (!binary_holds_v8(binary))
		return false;

	LOCK(&binary->mutex);
	const struct image *image = binary_executable(binary);
	u64 address;

	return image && image_address_of(image, offset, &address) &&
	       !binary_function_at(binary, address) && binary->trouble == TROUBLE_STRIPPED;
}

void cut_stacks_add(struct cut_stacks *cuts, struct blame last, u64 address, bool alone,
		    enum cut_cause cause)
{
	bool has_room = cause != CUT_NO_ROOM && cause != CUT_NO_TIME && cause != CUT_BY_RUNTIME;
	bool is_in_builtin = last.binary && (cause == CUT_UNTOLD || cause == CUT_IMPLAUSIBLE) &&
			     is_in_stripped_builtin(last.binary, address);

	share_add(&cuts->all, last.share);
	if (last.binary && last.binary->kind != BINARY_SOURCE &&
	    (cause == CUT_NO_RULE || is_in_builtin ||
	     ((cause == CUT_UNTOLD || binary_is_generated(last.binary)) && has_room &&
	      binary_lacks_rule(last.binary, address))))
		blame_add(&cuts->no_rule, last);
	else if (alone && (cause == CUT_UNTOLD || cause == CUT_BEYOND_COPY || cause == CUT_NO_RULE))
		share_add(&cuts->without_stack, last.share);
	else
		share_add(&cuts->by_cause[cause], last.share);
}

void cut_stacks_add_sample(struct cut_stacks *cuts, const struct sample *sample,
			   const struct scene *scene)
{
	if (!sample->chain_length || sample->chain[sample->chain_length - 1] != CHAIN_CUT)
		return;

	struct chain_walk walk =
		chain_walk(sample->chain, sample->chain_length - 1, UINT32_MAX, true);
	u64 last = 0, user_frames = 0;

	for (u64 address; chain_next(&walk, &address);
	     user_frames += walk.cpumode == PERF_RECORD_MISC_USER)
		last = address_is_made_up(address) ? last : address;

	const struct mapping *mapping = user_frames ? space_find(scene->user, last) : NULL;

	/* Generated code that has a language's frame needs no rule. */
	if (mapping && binary_is_generated(mapping->binary) && sample->cut_cause != CUT_NO_RULE &&
	    address_is_made_up(sample->chain[sample->chain_length - 2]))
		mapping = NULL;
	cut_stacks_add(
		cuts,
		(struct blame){
			mapping ? mapping->binary : NULL, scene->user, { 1, sample->period } },
		mapping ? mapping_offset(mapping, last) : 0,
		sample->cpumode == PERF_RECORD_MISC_KERNEL && user_frames <= 1, sample->cut_cause);
}

void cut_stacks_free(struct cut_stacks *cuts)
{
	blame_list_free(&cuts->no_rule);
}

static const char *remedy_for_generated_code(enum runtime runtime)
{
	switch (runtime) {
	case RUNTIME_JAVA:
		return "Java's code keeps frame pointers only under -XX:+PreserveFramePointer, and "
		       "never in its stubs";
	case RUNTIME_NODE:
		return "They were taken where Node's code may not have had a frame, and no option "
		       "changes that";
	case RUNTIME_PYTHON:
		return "That generated code has no frame pointers to follow. Have the library that "
		       "compiles it keep them, or turn off Python's own JIT with PYTHON_JIT=0";
	default:
		return "That generated code has no frame pointers to follow. Have its compiler "
		       "keep them";
	}
}

static char *remedy_for_rules(const struct blame *blame)
{
	if (binary_is_generated(blame->binary))
		return copy_text(remedy_for_generated_code(blame->runtime));
	if (binary_is_lost(blame->binary))
		return remedy_for_names(blame->binary, blame->runtime);
	if (binary_holds_v8(blame->binary))
		return format_text(
			"V8's built-in code in it has no unwind tables. `sear record -g` follows "
			"that code %s. "
			"--call-graph fp follows it too",
			blame->binary->trouble == TROUBLE_STRIPPED ?
				"by its symbols, and this file is stripped: install its debug "
				"package, or use a build from nodejs.org" :
				"in the versions that it knows, and says when it cannot");

	char *for_go = remedy_for_go_table(blame->binary);

	if (for_go)
		return for_go;
	if (binary_origin(blame->binary) != ORIGIN_OWN)
		return copy_text(
			"That code has no unwind tables, and its instructions do not show its "
			"frame. If it keeps frame pointers, --call-graph fp can follow it");
	return copy_text(
		"That code has no unwind tables, and its instructions do not show its frame. Build "
		"it with -fasynchronous-unwind-tables, or give assembly .cfi directives");
}

#define TRY_FRAME_POINTERS "Try --call-graph fp on a build with frame pointers"

/* A file does not hold each stack's cause, but it tells how much of a stack was read. */
static char *likely_cause(const struct perf_event_attr *attr)
{
	u32 size = attr->sample_stack_user;

	if (attr_defers_chains(attr))
		return copy_text("lack their deferred user part, or its end. Most often the thread "
				 "was still in the kernel when the recording ended, or records "
				 "were lost. `sear record -g` does not defer");
	if (attr_has_stack_copy(attr))
		return copy_text("are deeper than the part of the stack that was copied with each "
				 "sample. Record with `sear record -g`, "
				 "which reads the whole stack");
	if (size > RECORD_MAX_SIZE)
		return format_text(
			"were too deep, or led to something that is not a caller. The file does "
			"not say which, but `sear record` printed the cause when it ended");
	return format_text(
		"were deeper than the %u KiB that the kernel copied, or led to something "
		"that is not a caller. The file does not say which, but `sear record` printed the "
		"cause and the remedy when it ended",
		(u32)(size / KIB));
}

static char *explain(enum cut_cause cause, const struct perf_event_attr *attr,
		     const char *without_bpf)
{
	switch (cause) {
	case CUT_NO_RULE:
		return copy_text("end in code that no mapping is known for. If records were lost, "
				 "record on a less busy machine");
	case CUT_UNKNOWN_REGISTER:
		return format_text("need a register that is not known there. %s",
				   without_bpf ?: TRY_FRAME_POINTERS);
	case CUT_IMPLAUSIBLE:
		return copy_text(
			"lead to something that is not a caller: the program switches stacks in a "
			"way that sear does not know, or its unwind tables are "
			"wrong. " TRY_FRAME_POINTERS);
	case CUT_REWRITTEN:
		return copy_text("were taken while an exception or the end of a signal rewrote the "
				 "frame. No option changes that");
	case CUT_OTHER_STACK:
		return copy_text(
			"lead from a coroutine to the stack of its resumer, which sear does "
			"not read. The coroutine's own frames are all there");
	case CUT_TOO_MANY_FRAMES:
		return copy_text(
			"have more frames than a sample holds, about 7,800. Their inner frames "
			"are right; use --no-children");
	case CUT_BEYOND_COPY:
		return format_text("are deeper than the %u KiB that the kernel copies, or reach a "
				   "page that was "
				   "never touched, where its copy stops. %s",
				   (u32)(attr->sample_stack_user / KIB),
				   without_bpf ?: TRY_FRAME_POINTERS);
	case CUT_LENT_STACK:
		return format_text(
			"are deeper than the %u KiB that the kernel copies, in a program "
			"whose threads can swap stacks, so sear cannot prove the rest. %s",
			(u32)(attr->sample_stack_user / KIB), without_bpf ?: TRY_FRAME_POINTERS);
	case CUT_BEYOND_REACH:
		return copy_text(
			"are deeper than the 2 MiB that sear reads, or continue on another stack "
			"that it could not "
			"find, as from a signal handler under SS_AUTODISARM. " TRY_FRAME_POINTERS);
	case CUT_BEYOND_GUESS:
		return copy_text(
			"are on a deep fiber or deeper than 2 MiB, from before sear had begun to "
			"read more of such a stack. For a fiber, record for longer");
	case CUT_NO_ROOM:
		return copy_text(
			"found no room in the buffer. Record with a larger -m or a lower -F");
	case CUT_NO_TIME:
		return copy_text("were too deep to read at this rate in half of the CPU's time. "
				 "Record with a lower -F");
	case CUT_BY_RUNTIME:
		return copy_text("end where the frames of a language could not be followed for "
				 "certain. The frames up to there are right");
	default:
		return likely_cause(attr);
	}
}

void note_cut_stacks(struct cut_stacks *cuts, const struct note_basis *basis,
		     const char *without_bpf)
{
	if (!share_is_noticeable(cuts->all, basis))
		return;
	/* No unwinder has had a part in those. */
	if (attr_defers_chains(&basis->event->attr)) {
		cut_stacks_free(cuts);
		*cuts = (struct cut_stacks){ .all = cuts->all, .by_cause[CUT_UNTOLD] = cuts->all };
	}
	note_share(cuts->all, basis,
		   "of the stacks are cut: they end in " CUT_FRAME_NAME
		   ", and their outer callers count for too little.");
	blame_list_rank(&cuts->no_rule, basis);
	vector_foreach(blame, &cuts->no_rule.entries) {
		AUTO_FREE char *remedy = remedy_for_rules(blame);

		notice(basis->notices, "  %.1f%% end in %s. %s.",
		       share_percent(blame->share, basis), blame->binary->label, remedy);
	}
	if (share_is_noticeable(cuts->without_stack, basis))
		notice(basis->notices,
		       "  %.1f%% were in the kernel while a process had no stack to copy, as in "
		       "exec and exit. Sample user space only (:u) to leave those out.",
		       share_percent(cuts->without_stack, basis));
	for (enum cut_cause cause = 0; cause < CUT_CAUSE_COUNT; cause++) {
		AUTO_FREE char *text = explain(cause, &basis->event->attr, without_bpf);

		if (share_is_noticeable(cuts->by_cause[cause], basis))
			notice(basis->notices, "  %.1f%% %s.",
			       share_percent(cuts->by_cause[cause], basis), text);
	}
}
