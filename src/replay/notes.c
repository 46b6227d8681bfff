#include "replay/notes.h"

#include "base/error.h"
#include "binary/unwind_rules.h"
#include "replay/chain.h"

#define MOST_NAMED 5
/* In a very short recording one sample is many percent, and says nothing. */
#define FEWEST_SAMPLES 3

static double percent(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static bool is_noticeable(u64 part, u64 whole)
{
	return part >= FEWEST_SAMPLES && percent(part, whole) >= 1;
}

void note_losses(u64 samples, u64 lost, u64 throttles)
{
	if (lost)
		notice("Warning: %llu samples (%.2f%%) were lost, so busy moments count for too "
		       "little. Record with a larger -m or a lower -F.",
		       lost, percent(lost, samples + lost));
	if (throttles)
		notice("Warning: the kernel throttled sampling %llu times, so busy moments count "
		       "for too little. Record with a lower -F or a larger -c.",
		       throttles);
}

void blame_add(struct blame_list *list, struct binary *binary, u64 samples)
{
	u64 place = pair_map_get(&list->places, KEY(binary), 0).number;

	if (!place) {
		vector_add(&list->entries, (struct blame){ .binary = binary });
		pair_map_set(&list->places, KEY(binary), 0, place = list->entries.count);
	}
	list->entries.items[place - 1].samples += samples;
}

void blame_list_free(struct blame_list *list)
{
	vector_free(&list->entries);
	pair_map_free(&list->places);
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return COMPARE(b->samples, a->samples) ?: strcmp(a->binary->path, b->binary->path);
}

/* Sorts the list, and returns how many of its entries deserve a line. */
static size_t rank_blames(struct blame_list *list, u64 samples)
{
	size_t count = 0;

	vector_sort(&list->entries, compare_blames);
	pair_map_free(&list->places);
	for (; count < MIN(list->entries.count, MOST_NAMED); count++) {
		const struct blame *blame = &list->entries.items[count];
		bool lost = blame->binary->trouble && blame->binary->trouble != TROUBLE_STRIPPED;

		if (lost ? percent(blame->samples, samples) < 1 :
			   !is_noticeable(blame->samples, samples))
			break;
	}
	return count;
}

const char *remedy_for_names(const struct binary *binary)
{
	if (binary_in_kernel(binary) && binary->trouble)
		return "No symbols of that kernel were found. Give --kallsyms or --vmlinux, or run "
		       "as root where it was recorded";
	if (binary_is_generated(binary))
		return "It is generated code. Have the runtime write a map: node "
		       "--perf-basic-prof, java -XX:+DumpPerfMapAtExit";
	switch (binary->trouble) {
	case TROUBLE_MISSING:
		return "The file was not found. Put it back, or give its root with --symfs";
	case TROUBLE_CHANGED:
		return "The file has changed since it was recorded (its build id differs). Record "
		       "again, without -N";
	case TROUBLE_DAMAGED:
		return "The file is damaged or is not ELF. Install or build it again";
	case TROUBLE_STRIPPED:
		return "It is stripped. Install its debug symbols, or build it without -s";
	default:
		return "Its symbols do not cover those addresses";
	}
}

void note_missing_names(struct blame_list *nameless, u64 samples)
{
	size_t count = rank_blames(nameless, samples);

	for (size_t i = 0; i < count; i++) {
		const struct blame *blame = &nameless->entries.items[i];

		notice("Note: %.1f%% of the samples have no symbol in %s. %s.",
		       percent(blame->samples, samples), blame->binary->label,
		       remedy_for_names(blame->binary));
	}
}

void cut_stacks_add(struct cut_stacks *cuts, struct binary *binary, u64 address, bool alone,
		    u64 samples)
{
	cuts->count += samples;
	if (binary && binary_lacks_rule(binary, address))
		blame_add(&cuts->no_rule, binary, samples);
	else if (alone)
		cuts->without_stack += samples;
}

static const char *remedy_for_rules(const struct binary *binary)
{
	if (binary_is_generated(binary))
		return "Its code keeps no frame pointers. For Java, add -XX:+PreserveFramePointer";
	if (binary->trouble && binary->trouble != TROUBLE_STRIPPED)
		return remedy_for_names(binary);
	return "That code has no unwind tables. Build it with -fasynchronous-unwind-tables, or try "
	       "--call-graph fp";
}

void note_cut_stacks(struct cut_stacks *cuts, u64 samples, const char *remedy)
{
	size_t count = rank_blames(&cuts->no_rule, samples);
	u64 deep = cuts->count - cuts->without_stack;

	if (!is_noticeable(cuts->count, samples))
		return;
	notice("Note: %.1f%% of the stacks are cut: they end in " CUT_FRAME_NAME
	       ", and their outer callers count for too little.",
	       percent(cuts->count, samples));
	vector_foreach(blame, &cuts->no_rule.entries) {
		deep -= blame->samples;
		if (blame < cuts->no_rule.entries.items + count)
			notice("  %.1f%% end in %s. %s.", percent(blame->samples, samples),
			       blame->binary->label, remedy_for_rules(blame->binary));
	}
	if (is_noticeable(cuts->without_stack, samples))
		notice("  %.1f%% were in the kernel while a process had no stack to copy, as in "
		       "exec and exit. Sample user space only (:u) to leave those out.",
		       percent(cuts->without_stack, samples));
	if (is_noticeable(deep, samples))
		notice("  %.1f%% go on beyond the copy of the stack. %s.", percent(deep, samples),
		       remedy);
}

void note_counted_losses(const struct record_counts *counts)
{
	note_losses(counts->by_type[PERF_RECORD_SAMPLE],
		    MAX(counts->lost_samples, counts->lost_records),
		    counts->by_type[PERF_RECORD_THROTTLE]);
	if (counts->lost_traces)
		notice("Warning: the trace's buffer was full %llu times, and parts of the trace "
		       "are lost. Record with a larger one, as in -m,128M.",
		       counts->lost_traces);
}
