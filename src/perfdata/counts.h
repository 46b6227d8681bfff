/* How many records of each type a recording has, and what it says was lost. */
#pragma once

#include "perfdata/heap_curve.h"
#include "perfdata/marked_calls.h"

/* What an event counted in tasks that ended before their next sample. */
struct missed_weight {
	u64 period, whole;
	u64 tasks;
	u64 better_rate; /* for -F or -c, whichever the event has; 0 if none would do */
};

void record_add_missed(struct output *records, const struct event *event,
		       const struct missed_weight *missed);
void record_add_thinned(struct output *records, const struct event *event, u64 left_out);
/* A line that every report of the recording repeats. Any event will do. */
void record_add_note(struct output *records, const struct event *event, const char *text);

struct event_counts {
	u64 samples, lost_samples;
	struct missed_weight missed;
};

struct record_counts {
	u64 total, unknown;
	u64 by_type[RECORD_TYPE_COUNT];
	VECTOR(struct event_counts) by_event;
	u64 lost_records; /* a ring was full */
	u64 lost_samples; /* the same samples counted by event, and those that the PMU dropped */
	u64 thinned; /* left out by the recorder; others weigh for them */
	u32 trace_type; /* of a hardware trace, if it has one */
	bool only_totals; /* set it to spare the walk that counts samples by event */
	u64 collisions; /* the times that SPE dropped samples, or CoreSight paused */
	u64 lost_traces; /* the times that a trace's ring was full */
	u64 late; /* out of time order */
	/* Once it is indexed: the times of the first task or mapping record, and of the last exit;
	 * or 0. */
	u64 first_change, last_exit;
	text_vector notes; /* the recorder's */
	struct heap_curve heap;
	struct marked_calls calls;
};

void record_counts_add(struct record_counts *counts, const struct header *header,
		       const struct block *block);
void record_counts_add_samples(struct record_counts *counts, const struct event *event,
			       u64 samples);
void record_counts_add_one(struct record_counts *counts, const struct header *header,
			   const struct record *record);
void record_counts_copy(struct record_counts *copy, const struct record_counts *counts);
/* Leaves the counts at zero. */
void record_counts_free(struct record_counts *counts);

struct event_counts record_counts_of(const struct record_counts *counts, const struct event *event);

/* For samples that are in no record. */
static inline void record_counts_add_decoded(struct record_counts *counts,
					     const struct event *event, u64 samples)
{
	while (counts->by_event.count <= event->index)
		vector_add(&counts->by_event, (struct event_counts){ 0 });
	counts->by_event.items[event->index].samples += samples;
	counts->by_type[PERF_RECORD_SAMPLE] += samples;
}

/* Newer recorders count a full ring's losses in both ways, so the two are not added. */
static inline u64 record_counts_lost(const struct record_counts *counts)
{
	return counts->lost_samples ?: counts->lost_records;
}
