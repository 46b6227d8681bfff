#include "render/trust.h"

#include "profile/table.h"
#include "replay/notes.h"

void trust_note_recording(const struct recording *recording)
{
	const struct record_counts *counts = &recording->counts;

	reader_warn(recording->reader);
	note_losses(counts->by_type[PERF_RECORD_SAMPLE],
		    MAX(counts->lost_samples, counts->lost_records),
		    counts->by_type[PERF_RECORD_THROTTLE]);
	if (counts->late)
		notice("Warning: %llu records were stored too late to be put in time order.",
		       counts->late);
	if (counts->by_type[RECORD_AUXTRACE])
		notice("Note: the hardware trace in %s is not decoded. Only its ordinary samples "
		       "are shown.",
		       recording->header->path);
}

void trust_note_profile(const struct profile *profile)
{
	SCOPED(blame_list_free) struct blame_list nameless = { 0 };
	u64 samples = 0;

	vector_foreach(tally, &profile->tallies) {
		const struct frame *frame = &profile->frames.items[tally->self];

		if (tally->context->excluded)
			continue;
		samples += tally->samples;
		if (frame->site && !frame->name)
			blame_add(&nameless, frame->site->binary, tally->samples);
	}
	note_missing_names(&nameless, samples);
}
