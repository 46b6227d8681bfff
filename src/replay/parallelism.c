#include "replay/parallelism.h"

#include "replay/pairing.h"

struct tracker {
	struct parallelism *parallelism;
	const struct header *header;
	struct pairing threads; /* of their spans, only the kind matters */
	s32 level;
};

/* `was_running` is what the record says of the time before it, which counts if it is the thread's
 * first. */
static void set_state(struct tracker *tracker, s32 tid, u64 time, bool was_running, bool runs)
{
	/* The idle thread does no work. */
	if (tid <= 0)
		return;

	struct paired_thread *thread = pairing_find(&tracker->threads, tid);
	if (!thread) {
		thread = pairing_add(&tracker->threads, tid);
		thread->open.kind = was_running;
		tracker->parallelism->at_start += was_running;
	}
	if (span_begin(&thread->open, runs, time).kind != runs)
		vector_add(&tracker->parallelism->changes,
			   (struct level_change){ time, tracker->level += runs ? 1 : -1 });
}

static struct error *visit(void *context, const struct record *record, UNUSED u64 offset)
{
	struct tracker *tracker = context;
	const struct task_record *task = (const void *)record;
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct sample sample;

	if (record_is_switch(record)) {
		sample_id_parse(tracker->header, record, &sample);
		set_state(tracker, sample.tid, sample.time, out, !out);
	} else if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK) {
		/* A fork without a time stands for a thread that was there before, and may well be
		 * running. */
		if (record_time(tracker->header, record))
			set_state(tracker, task->tid, record_time(tracker->header, record),
				  record->type == PERF_RECORD_EXIT, false);
	} else if (record->type == PERF_RECORD_SAMPLE &&
		   !sample_parse(tracker->header, record, &sample) &&
		   !pairing_find(&tracker->threads, sample.tid)) {
		set_state(tracker, sample.tid, sample.time, true, true);
	}
	return NULL;
}

static bool has_switches(const struct perf_event_attr *attr)
{
	return attr->context_switch;
}

struct error *parallelism_read(struct parallelism *parallelism, struct recording *recording)
{
	struct tracker tracker = { parallelism,
				   recording->header,
				   { sizeof(struct paired_thread) } };

	if (!header_any(recording->header, has_switches) || !header_is_timed(recording->header))
		return error_new("%s has no context switches, so it does not say how many threads "
				 "were running. Record with --latency.",
				 recording->header->path);

	struct error *error = recording_play(recording, true, visit, &tracker);
	pairing_free(&tracker.threads);
	return error;
}

void parallelism_free(struct parallelism *parallelism)
{
	vector_free(&parallelism->changes);
}

u32 parallelism_at(const struct parallelism *parallelism, u64 time)
{
	size_t count = vector_partition_point(&parallelism->changes, change, change->time <= time);
	s32 level =
		parallelism->at_start + (count ? parallelism->changes.items[count - 1].level : 0);

	return (u32)MAX(level, 1);
}
