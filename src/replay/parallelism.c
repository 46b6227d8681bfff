#include "replay/parallelism.h"

enum { UNSEEN, RUNNING, NOT_RUNNING };

struct tracker {
	struct parallelism *parallelism;
	const struct header *header;
	struct pair_map states; /* by thread */
	s32 level;
};

/* `was_running` is what the record says of the time before it, which counts if it is the thread's
 * first. */
static void set_state(struct tracker *tracker, s32 tid, u64 time, bool was_running, bool runs)
{
	u64 state = pair_map_get(&tracker->states, (u32)tid, 0).number;

	/* The idle thread does no work. */
	if (tid <= 0)
		return;
	tracker->parallelism->at_start += state == UNSEEN && was_running;
	was_running = state == UNSEEN ? was_running : state == RUNNING;
	pair_map_set(&tracker->states, (u32)tid, 0, runs ? RUNNING : NOT_RUNNING);
	if (runs != was_running)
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
		   !pair_map_get(&tracker->states, (u32)sample.tid, 0).number) {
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
	struct tracker tracker = { parallelism, recording->header };

	if (!header_any(recording->header, has_switches) || !header_is_timed(recording->header))
		return error_new("%s has no context switches, so it does not say how many threads "
				 "were running. Record with --latency.",
				 recording->header->path);

	struct error *error = recording_play(recording, true, visit, &tracker);
	pair_map_free(&tracker.states);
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
