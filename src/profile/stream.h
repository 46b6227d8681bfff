/* The samples that pass a filter, one by one and in time order, with those that a trace gives. */
#pragma once

#include "hwtrace/hwtrace.h"
#include "profile/filter.h"
#include "replay/chain.h"
#include "replay/fetch.h"
#include "unwind/unwinder.h"

#define RECENT_THREADS 64

struct stream_options {
	const struct filter *filter;
	const struct itrace *itrace; /* NULL to leave a trace alone */
	bool as_stored;
	const text_vector *graph_functions; /* of a trace, only these and what they call; or NULL */
	u32 max_stack;
	enum inlining inlining;
};

struct stream {
	struct recording *recording;
	struct stream_options options;
	struct hwtrace *trace; /* or NULL */
	struct unwinder unwinder;
	struct fetcher fetcher;

	struct sink sink;
	struct error *error;
	struct pair_map last_counts, graph_depths;
	struct {
		s32 pid, tid;
		u32 next_epoch;
		struct scene scene;
	} recent[RECENT_THREADS];
};

/* After it, the header has all the events. Close the stream even after an error. */
FALLIBLE struct error *stream_open(struct stream *stream, struct recording *recording,
				   const struct stream_options *options);
void stream_close(struct stream *stream);
/* The sink is given every record that is no sample, whatever the filter. */
FALLIBLE struct error *stream_play(struct stream *stream, struct sink sink);

struct stream_frame {
	u64 address;
	u8 cpumode;
	const struct site *site; /* or NULL */
	const char *function; /* or NULL */
	const struct source_frame *source; /* or NULL */
	bool inlined;
};

struct stream_frame stream_frame_at(const struct scene *scene, u8 cpumode, u64 address);
typedef VECTOR(struct stream_frame) frame_vector;
/* Replaces the frames by a sample's stack, innermost first. */
void stream_stack(struct stream *stream, const struct sample *sample, const struct scene *scene,
		  frame_vector *frames);

/* The sample's address is one of code or of mapped data, and so has a name. */
static inline bool attr_names_address(const struct perf_event_attr *attr)
{
	return attr_is_branch_trace(attr) || (attr->type == PERF_TYPE_SOFTWARE &&
					      (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
					       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
					       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ));
}

static inline u32 sample_moves(const struct sample *sample)
{
	return sample->event->decoded ? sample->extra.moves : 0;
}
