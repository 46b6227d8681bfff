#include "replay/feed.h"

#include "replay/call_stitching.h"

#define RECENT_THREADS 64

struct feed {
	struct recording *recording;
	struct sink sink;
	struct error *error;
	struct pair_map last_counts;
	struct call_stitcher stitcher;
	struct {
		s32 pid, tid;
		u32 next_epoch;
		struct scene scene;
	} recent[RECENT_THREADS];
};

static void give_stored(void *context, const struct sample *sample)
{
	struct feed *feed = context;
	const struct machine *machine = feed->recording->machine;
	__auto_type thread = &feed->recent[(u32)sample->tid % RECENT_THREADS];

	if (thread->tid != sample->tid || thread->pid != sample->pid ||
	    thread->next_epoch != machine_epoch(machine) + 1) {
		thread->pid = sample->pid;
		thread->tid = sample->tid;
		thread->next_epoch = machine_epoch(machine) + 1;
		thread->scene = machine_scene(machine, sample->pid, sample->tid, EPOCH_NOW);
		scene_name_by_number(&thread->scene, sample->tid, &feed->recording->catalog->pool);
	}
	feed->error = feed->error ?: sink_sample(&feed->sink, sample, &thread->scene);
}

static struct error *give_decoded(void *context, const struct sample *sample,
				  const struct scene *scene)
{
	struct feed *feed = context;

	record_counts_add_decoded(&feed->recording->counts, sample->event, 1);
	return sink_sample(&feed->sink, sample, scene);
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct feed *feed = context;
	const struct recording *recording = feed->recording;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE)
		return sink_record(&feed->sink, record, offset);
	const char *fault = sample_parse(recording->header, record, &sample);
	if (fault)
		return reader_damaged(recording->reader, offset, fault);
	if (recording->stitched_depth)
		call_stitcher_extend(&feed->stitcher, recording->stitched_depth, &sample);
	sample_expand(recording->header, &sample, &feed->last_counts, give_stored, feed);
	return feed->error;
}

struct error *recording_feed(struct recording *recording, bool in_time_order, struct sink sink)
{
	const struct decoder *decoder = &recording->decoder;
	struct feed feed = { recording, sink };
	struct error *error =
		decoder->play && in_time_order ?
			decoder->play(decoder->own, (struct sink){ give_decoded, visit, &feed }) :
			recording_play(recording, in_time_order, visit, &feed);

	pair_map_free(&feed.last_counts);
	call_stitcher_free(&feed.stitcher);
	return error;
}

static struct error *widen_span(void *context, const struct sample *sample,
				UNUSED const struct scene *scene)
{
	u64 *span = context;

	span[0] = MIN(span[0], sample->time);
	span[1] = MAX(span[1], sample->time);
	return NULL;
}

struct error *recording_time_span(struct recording *recording, u64 *first, u64 *last)
{
	struct cursor stored = recording->header->features[FEATURE_SAMPLE_TIME];
	u64 span[2] = { ~0ULL, 0 };

	*first = cursor_u64(&stored);
	*last = cursor_u64(&stored);
	if (*last)
		return NULL;
	TRY(recording_feed(recording, recording->decoder.play,
			   (struct sink){ widen_span, NULL, span }));
	*first = MIN(span[0], span[1]);
	*last = span[1];
	return NULL;
}
