#include "render/trust.h"

#include "perfdata/hwtrace_format.h"
#include "profile/table.h"
#include "replay/cut_notes.h"

#include <sys/stat.h>

static const char *trace_name(u32 type)
{
	static const char *const names[] = {
		"hardware", [TRACE_INTEL_PT] = "Intel PT", [TRACE_INTEL_BTS] = "Intel BTS",
		[TRACE_CORESIGHT] = "CoreSight", [TRACE_ARM_SPE] = "Arm SPE"
	};

	return names[type < ARRAY_SIZE(names) ? type : 0];
}

void trust_note_recording(const struct recording *recording)
{
	const struct record_counts *counts = &recording->counts;

	if (recording->reader)
		reader_warn(recording->reader, recording_notices(recording));
	note_counted_losses(recording_notices(recording), counts);
	note_missed_weight(recording_notices(recording), counts, recording->header);
	if (counts->late)
		notice(recording_notices(recording),
		       "Warning: %llu records were stored too late to be put in time order.",
		       counts->late);
	if (counts->by_type[RECORD_AUXTRACE] && !recording->hides_trace)
		notice(recording_notices(recording),
		       "Note: the %s trace in %s is not decoded. Only its ordinary samples are "
		       "shown.",
		       trace_name(counts->trace_type), recording->header->path);
	if (counts->by_type[RECORD_AUXTRACE_ERROR])
		notice(recording_notices(recording),
		       "Warning: %llu instruction trace errors, after each of which a part of the "
		       "trace is missing. `sear script --itrace=e` lists them.",
		       counts->by_type[RECORD_AUXTRACE_ERROR]);
}

static void add_if_cut(struct cut_stacks *cuts, const struct profile *profile,
		       const struct tally *tally)
{
	const struct frame *frames = profile->frames.items;
	u32 user_frames = 0;

	if (!tally->depth || !frames[tally->stack[tally->depth - 1]].cut)
		return;
	for (u32 i = 0; i + 1 < tally->depth; i++)
		user_frames += frames[tally->stack[i]].cpumode == PERF_RECORD_MISC_USER &&
			       !frames[tally->stack[i]].inlined;

	const struct site *last = user_frames ? frames[tally->stack[tally->depth - 2]].site : NULL;
	cut_stacks_add(cuts,
		       (struct blame){ last ? last->binary : NULL,
				       tally->context->scene.user,
				       { tally->samples, tally->period } },
		       last ? last->address : 0,
		       tally->cpumode == PERF_RECORD_MISC_KERNEL && user_frames <= 1, CUT_UNTOLD);
}

/* Without a build id, nothing else can tell that the file is not the one that ran. */
static void note_doubtful_files(const struct recording *recording)
{
	vector_foreach(each, &recording->catalog->binaries) {
		const struct binary *binary = *each;
		struct stat status;

		if (binary->kind == BINARY_FILE && binary->layout && !binary->id.size &&
		    recording->reader && !recording->header->pipe &&
		    !stat(binary->layout->path, &status) &&
		    status.st_mtime > recording->header->modified)
			notice(recording_notices(recording),
			       "Warning: %s is newer than the recording, which has no build id for "
			       "it, so its names may be wrong. Link with -Wl,--build-id, and "
			       "record again.",
			       binary->label);
	}
}

static void note_missing_cycles(const struct profile *profile)
{
	vector_foreach(block, &profile->blocks)
		if (block->period)
			return;
	if (profile->blocks.count && !(profile->options.needs & NEED_HISTORY))
		notice(recording_notices(profile->recording),
		       "Warning: the branch records have no cycle counts, so annotation has no IPC "
		       "and Cycle columns. They need a newer CPU, such as Intel's since Skylake.");
}

struct event_faults {
	struct share whole;
	struct blame_list nameless;
	struct cut_stacks cuts;
};

static void add_faults(struct event_faults *faults, const struct profile *profile,
		       const struct tally *tally, bool relative)
{
	const struct frame *frame = &profile->frames.items[tally->self];
	struct share share = { tally->samples, tally->period };
	bool shown = !tally->context->excluded && frame_passes(frame, profile->options.filter);

	if (shown || !relative)
		share_add(&faults->whole, share);
	if (!shown)
		return;
	if (frame->site && !frame->name)
		blame_add(&faults->nameless,
			  (struct blame){ frame->site->binary, tally->context->scene.user, share });
	add_if_cut(&faults->cuts, profile, tally);
}

void trust_note_shares(const struct profile *profile, bool relative)
{
	const struct header *header = profile->recording->header;
	AUTO_FREE struct event_faults *faults =
		NEW_ARRAY(struct event_faults, header->events.count);
	size_t with_samples = 0;

	vector_foreach(tally, &profile->tallies)
		add_faults(&faults[tally->context->event], profile, tally, relative);
	for (size_t i = 0; i < header->events.count; i++)
		with_samples += !!faults[i].whole.samples;
	for (size_t i = 0; i < header->events.count; i++) {
		struct note_basis basis = { header->events.items[i], faults[i].whole,
					    with_samples > 1,
					    recording_notices(profile->recording) };

		note_cut_stacks(&faults[i].cuts, &basis, NULL);
		note_missing_names(&faults[i].nameless, &basis);
		cut_stacks_free(&faults[i].cuts);
		blame_list_free(&faults[i].nameless);
	}
	note_doubtful_files(profile->recording);
	note_missing_cycles(profile);
}

void trust_note_profile(const struct profile *profile)
{
	trust_note_shares(profile, false);
}

void trust_list(const struct profile *profile, bool names_file, text_vector *notes)
{
	SCOPED(text_vector_free) text_vector own = { 0 };
	text_vector *earlier = notices_divert(recording_notices(profile->recording), &own);

	trust_note_recording(profile->recording);
	trust_note_profile(profile);
	notices_divert(recording_notices(profile->recording), earlier);
	vector_foreach(note, &own)
		vector_add(notes,
			   names_file ?
				   format_text("%s: %s", profile->recording->header->path, *note) :
				   copy_text(*note));
}
