#include "replay/notes.h"

#include "base/clock.h"
#include "base/error.h"
#include "perfdata/hwtrace_format.h"
#include "replay/remedies.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_NAMED 5
/* In a very short recording one sample is many percent, and says nothing. */
#define FEWEST_SAMPLES 3

static double percent(u64 part, u64 whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Without a record of a loss no ring was full, and a larger one would not help. */
void note_counted_losses(struct notices *notices, const struct record_counts *counts)
{
	u64 lost = MAX(counts->lost_samples, counts->lost_records);

	if (lost)
		notice(notices,
		       "Warning: %llu samples (%.2f%%) were lost, so busy moments count for too "
		       "little. Record with a lower -F%s.",
		       lost,
		       percent(lost, counts->by_type[PERF_RECORD_SAMPLE] + counts->thinned + lost),
		       counts->lost_records ? ", or as root with a larger -m" : "");
	if (counts->by_type[PERF_RECORD_THROTTLE])
		notice(notices,
		       "Warning: the kernel throttled sampling %llu times, so busy moments count "
		       "for too little. Record with a lower -F or a larger -c.",
		       counts->by_type[PERF_RECORD_THROTTLE]);
	if (counts->lost_traces)
		notice(notices,
		       "Warning: the trace's buffer was full %llu times, and parts of the trace "
		       "are lost. Record with a larger one, as in -m,128M.",
		       counts->lost_traces);
	if (counts->collisions && counts->trace_type == TRACE_ARM_SPE)
		notice(notices,
		       "Warning: in %llu parts of the trace, Arm SPE dropped samples because "
		       "it was still following an earlier one. Record with a larger -c.",
		       counts->collisions);
	else if (counts->collisions)
		notice(notices,
		       "Warning: the trace paused %llu times to change buffers, and a little may "
		       "be lost each time. Record with a larger buffer, as in -m,128M.",
		       counts->collisions);
}

const char *advice_for_no_samples(const struct record_counts *counts)
{
	return counts->trace_type ?
		       "To make samples of a short trace, give report or inject a short period, "
		       "as in --itrace=i100i" :
		       "Record for longer, or with a higher -F";
}

static void note_missed(struct notices *notices, const struct event *event,
			const struct missed_weight *missed)
{
	const struct perf_event_attr *attr = &event->attr;
	bool user_time = attr_is_clock(attr) && attr->exclude_kernel;
	AUTO_FREE char *amount =
		attr_is_clock(attr) ?
			format_text("the CPU time%s (%.2f s)", user_time ? " in user space" : "",
				    (double)missed->period / NS_PER_SECOND) :
			format_text("%s (%llu)", event->name, missed->period);
	AUTO_FREE char *faster = missed->better_rate ?
					 format_text("with -%c %llu, or ", attr->freq ? 'F' : 'c',
						     missed->better_rate) :
					 copy_text("");

	notice(notices,
	       "Note: %s%.0f%% of %s is in no sample: %llu processes or threads ended, and each "
	       "is first sampled only after a whole period. Short ones count for too little. "
	       "Record %swith -a%s, which samples whole CPUs.",
	       user_time ? "up to " : "", percent(missed->period, missed->whole), amount,
	       missed->tasks, faster, geteuid() ? " as root" : "");
}

void note_missed_weight(struct notices *notices, const struct record_counts *counts,
			const struct header *header)
{
	vector_foreach(event, &header->events) {
		struct missed_weight missed = record_counts_of(counts, *event).missed;

		if (missed.period && missed.period <= missed.whole)
			note_missed(notices, *event, &missed);
	}
}

double share_percent(struct share part, const struct note_basis *basis)
{
	return percent(part.period, basis->whole.period);
}

/* One sample may stand for a long wait, which was measured and is no matter of chance. */
static bool outweighs_chance(struct share part, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	u64 usual = attr->freq ? NS_PER_SECOND / MAX(attr->sample_freq, 1) : attr->sample_period;

	return part.samples >= FEWEST_SAMPLES ||
	       (event_counts_time(event) && part.period / FEWEST_SAMPLES >= usual);
}

bool share_is_noticeable(struct share part, const struct note_basis *basis)
{
	return share_percent(part, basis) >= 1 && outweighs_chance(part, basis->event);
}

void note_share(struct share part, const struct note_basis *basis, const char *format, ...)
{
	AUTO_FREE char *rest = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&rest, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
	if (basis->names_event)
		notice(basis->notices, "Note: for %s, %.1f%% %s", basis->event->name,
		       share_percent(part, basis), rest);
	else
		notice(basis->notices, "Note: %.1f%% %s", share_percent(part, basis), rest);
}

void blame_add(struct blame_list *list, struct blame blame)
{
	u64 place = pair_map_get(&list->places, KEY(blame.binary), 0).number;

	if (place) {
		share_add(&list->entries.items[place - 1].share, blame.share);
		return;
	}
	if (blame.space && binary_is_generated(blame.binary))
		blame.runtime = runtime_in(blame.space);
	blame.space = NULL;
	vector_add(&list->entries, blame);
	pair_map_set(&list->places, KEY(blame.binary), 0, list->entries.count);
}

const struct blame *blame_find(const struct blame_list *list, const struct binary *binary)
{
	u64 place = pair_map_get(&list->places, KEY(binary), 0).number;

	return place ? &list->entries.items[place - 1] : NULL;
}

void blame_list_free(struct blame_list *list)
{
	vector_free(&list->entries);
	pair_map_free(&list->places);
}

static int compare_blames(const void *left, const void *right)
{
	const struct blame *a = left, *b = right;

	return COMPARE(b->share.period, a->share.period) ?:
							   strcmp(a->binary->path, b->binary->path);
}

/* A file that is lost would spoil a longer recording too. */
static bool deserves_line(const struct blame *blame, const struct note_basis *basis)
{
	return binary_is_lost(blame->binary) ? share_percent(blame->share, basis) >= 1 :
					       share_is_noticeable(blame->share, basis);
}

void blame_list_rank(struct blame_list *list, const struct note_basis *basis)
{
	size_t count = 0;

	/* A binary that a sweep has closed no longer knows what is wrong with it. */
	vector_foreach(blame, &list->entries)
		if (share_percent(blame->share, basis) >= 1)
			binary_symbol_at(blame->binary, 0);
	vector_sort(&list->entries, compare_blames);
	pair_map_free(&list->places);
	vector_foreach(blame, &list->entries)
		if (count < MOST_NAMED && deserves_line(blame, basis))
			list->entries.items[count++] = *blame;
	list->entries.count = count;
}

void note_missing_names(struct blame_list *nameless, const struct note_basis *basis)
{
	const struct perf_event_attr *attr = &basis->event->attr;
	bool was_unwound_live = attr->sample_stack_user && !attr_has_stack_copy(attr);

	blame_list_rank(nameless, basis);
	vector_foreach(blame, &nameless->entries) {
		const struct binary *binary = blame->binary;
		const char *despite = was_unwound_live && binary->trouble && !binary->unread_path ?
					      remedy_for_unwoven(blame->runtime) :
					      NULL;
		AUTO_FREE char *remedy =
			despite ? copy_text(despite) : remedy_for_names(binary, blame->runtime);

		note_share(blame->share, basis, "of the profile has no symbol in %s. %s.",
			   blame->binary->label, remedy);
	}
}
