#include "profile/trust.h"

#include "base/text.h"
#include "perfdata/hwtrace_format.h"
#include "replay/cut_notes.h"

#include <sys/stat.h>

static void note_source(struct notices *notices, const struct header *header,
			const struct record_counts *counts, const struct recording *recording)
{
	if (recording)
		reader_warn(recording->reader, notices);
	note_counted_losses(notices, counts);
	note_missed_weight(notices, counts, header);
	trust_tell(notices, &counts->notes);
	if (counts->late)
		notice(notices,
		       "Warning: %llu records were stored too late to be put in time order.",
		       counts->late);
	if (counts->by_type[RECORD_AUXTRACE] && recording && !recording->hides_trace)
		notice(notices,
		       "Note: the %s trace in %s is not decoded. Only its ordinary samples are "
		       "shown.",
		       trace_name(counts->trace_type), header->path);
	if (counts->by_type[RECORD_AUXTRACE_ERROR])
		notice(notices,
		       "Warning: %llu instruction trace errors, after each of which a part of the "
		       "trace is missing. `sear script --itrace=e` lists them.",
		       counts->by_type[RECORD_AUXTRACE_ERROR]);
}

void trust_note_recording(const struct recording *recording)
{
	note_source(recording_notices(recording), recording->header, &recording->counts, recording);
}

void trust_add_warnings(struct profile *profile, const struct recording *recording)
{
	note_source(&(struct notices){ .diverted = &profile->warnings }, &profile->header,
		    &profile->counts, recording);
}

static struct blame blame_for(const struct catalog *catalog, const struct location *location,
			      const struct tally *tally)
{
	return (struct blame){ location ? catalog_find(catalog, location->dso->serial) : NULL,
			       NULL,
			       { tally->samples, tally->period },
			       location ? location->dso->runtime : RUNTIME_OTHER };
}

static void add_if_cut(struct cut_stacks *cuts, const struct profile *profile,
		       const struct catalog *catalog, const struct tally *tally)
{
	const struct frame *frames = profile->frames.items;
	u32 user_frames = 0;

	if (!tally->depth || !frames[tally->stack[tally->depth - 1]].cut)
		return;
	for (u32 i = 0; i + 1 < tally->depth; i++)
		user_frames += frames[tally->stack[i]].cpumode == PERF_RECORD_MISC_USER &&
			       !frames[tally->stack[i]].inlined;

	const struct location *last =
		user_frames ? frames[tally->stack[tally->depth - 2]].location : NULL;
	cut_stacks_add(cuts, blame_for(catalog, last, tally), last ? last->address : 0,
		       tally->cpumode == PERF_RECORD_MISC_KERNEL && user_frames <= 1, CUT_UNTOLD);
}

/* Without a build id, nothing else can tell that the file is not the one that ran. A live
 * source holds the very file. */
static void note_doubtful_files(struct notices *notices, const struct header *header,
				const struct catalog *catalog)
{
	vector_foreach(each, &catalog->binaries) {
		const struct binary *binary = *each;
		struct stat status;

		if (binary->kind == BINARY_FILE && binary->layout && !binary->id.size &&
		    !binary->found_by_stamp && !catalog->settings.holder && !header->pipe &&
		    !stat(binary->layout->path, &status) && status.st_mtime > header->modified)
			notice(notices,
			       "Warning: %s is newer than the recording, which has no build id for "
			       "it, so its names may be wrong. Link with -Wl,--build-id, and "
			       "record again.",
			       binary->label);
	}
}

static void note_missing_cycles(struct notices *notices, const struct profile *profile)
{
	vector_foreach(block, &profile->blocks)
		if (block->period)
			return;
	if (profile->blocks.count && !(profile->options.needs & NEED_HISTORY))
		notice(notices,
		       "Warning: the branch records have no cycle counts, so annotation has no IPC "
		       "and Cycle columns. They need a newer CPU, such as Intel's since Skylake.");
}

struct event_faults {
	struct share whole;
	struct blame_list nameless;
	struct cut_stacks cuts;
};

static void add_faults(struct event_faults *faults, const struct profile *profile,
		       const struct catalog *catalog, const struct tally *tally)
{
	const struct frame *frame = &profile->frames.items[tally->self];
	struct share share = { tally->samples, tally->period };
	bool shown = !tally->context->excluded && frame_passes(frame, profile->options.filter);

	if (shown || !profile->options.relative)
		share_add(&faults->whole, share);
	if (!shown)
		return;
	if (frame->location && frame_is_nameless(frame) &&
	    catalog_find(catalog, frame->location->dso->serial))
		blame_add(&faults->nameless, blame_for(catalog, frame->location, tally));
	add_if_cut(&faults->cuts, profile, catalog, tally);
}

void trust_add_notes(struct profile *profile, const struct catalog *catalog)
{
	const struct header *header = &profile->header;
	struct notices list = { .diverted = &profile->notes };
	AUTO_FREE struct event_faults *faults =
		NEW_ARRAY(struct event_faults, header->events.count);
	size_t with_samples = 0;

	vector_foreach(tally, &profile->tallies)
		add_faults(&faults[tally->context->event], profile, catalog, tally);
	for (size_t i = 0; i < header->events.count; i++)
		with_samples += !!faults[i].whole.samples;
	for (size_t i = 0; i < header->events.count; i++) {
		struct note_basis basis = { header->events.items[i], faults[i].whole,
					    with_samples > 1, &list };

		note_cut_stacks(&faults[i].cuts, &basis, NULL);
		note_missing_names(&faults[i].nameless, &basis);
		cut_stacks_free(&faults[i].cuts);
		blame_list_free(&faults[i].nameless);
	}
	note_doubtful_files(&list, header, catalog);
	note_missing_cycles(&list, profile);
}

void trust_tell(struct notices *notices, const text_vector *notes)
{
	vector_foreach(note, notes)
		notice(notices, "%s", *note);
}

void trust_list(const struct profile *profile, bool names_file, text_vector *notes)
{
	const text_vector *const lists[] = { &profile->warnings, &profile->notes };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vector_foreach(note, lists[i])
			vector_add(notes,
				   names_file ? format_text("%s: %s", profile->header.path, *note) :
						copy_text(*note));
}
