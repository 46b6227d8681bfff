#include "replay/parallelism.h"

struct tracker {
	struct parallelism *parallelism;
	const struct header *header;
};

/* `was_running` is what the record says of the time before it, which counts if it is the thread's
 * first. */
static void set_state(struct parallelism *parallelism, s32 tid, u64 time, bool was_running,
		      bool runs)
{
	/* The idle thread does no work. */
	if (tid <= 0)
		return;

	struct paired_thread *thread = pairing_find(&parallelism->threads, tid);
	if (!thread) {
		thread = pairing_add(&parallelism->threads, tid);
		thread->open.kind = was_running;
		parallelism->at_start += was_running;
	}
	if (span_begin(&thread->open, runs, time).kind != runs)
		vector_add(&parallelism->changes,
			   (struct level_change){ time, parallelism->level += runs ? 1 : -1 });
}

static void see(struct parallelism *parallelism, const struct header *header,
		const struct record *record)
{
	const struct task_record *task = (const void *)record;
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct sample sample;

	if (record_is_switch(record)) {
		sample_id_parse(header, record, &sample);
		set_state(parallelism, sample.tid, sample.time, out, !out);
	} else if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK) {
		/* A fork without a time stands for a thread that was there before, and may well be
		 * running. */
		if (record_time(header, record))
			set_state(parallelism, task->tid, record_time(header, record),
				  record->type == PERF_RECORD_EXIT, false);
	} else if (record->type == PERF_RECORD_SAMPLE && !sample_parse(header, record, &sample) &&
		   !pairing_find(&parallelism->threads, sample.tid)) {
		set_state(parallelism, sample.tid, sample.time, true, true);
	}
}

static struct error *visit(void *context, const struct record *record, UNUSED u64 offset)
{
	const struct tracker *tracker = context;

	see(tracker->parallelism, tracker->header, record);
	return NULL;
}

void parallelism_follow(struct parallelism *parallelism, const struct header *header,
			const struct record *record)
{
	const struct task_record *task = (const void *)record;

	parallelism->threads.thread_size = sizeof(struct paired_thread);
	see(parallelism, header, record);
	parallelism->at_start += parallelism->level;
	parallelism->changes.count = 0;
	parallelism->level = 0;
	if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK)
		return;

	struct paired_thread *thread = pairing_find(&parallelism->threads, task->tid);
	if (thread && record->type == PERF_RECORD_EXIT)
		pairing_exit(&parallelism->threads, thread, record_time(header, record));
	else if (thread)
		thread->exited = 0;
	pairing_forget(&parallelism->threads, record_time(header, record));
}

static bool has_switches(const struct perf_event_attr *attr)
{
	return attr->context_switch;
}

struct error *parallelism_read(struct parallelism *parallelism, struct recording *recording)
{
	if (!header_any(recording->header, has_switches) || !header_is_timed(recording->header))
		return error_new("%s has no context switches, so it does not say how many threads "
				 "were running. Record with --latency.",
				 recording->header->path);

	parallelism->threads.thread_size = sizeof(struct paired_thread);
	return recording_play(recording, true, visit,
			      &(struct tracker){ parallelism, recording->header });
}

void parallelism_free(struct parallelism *parallelism)
{
	pairing_free(&parallelism->threads);
	vector_free(&parallelism->changes);
}

u32 parallelism_at(const struct parallelism *parallelism, u64 time)
{
	size_t count = vector_partition_point(&parallelism->changes, change, change->time <= time);
	s32 level =
		parallelism->at_start + (count ? parallelism->changes.items[count - 1].level : 0);

	return (u32)MAX(level, 1);
}
