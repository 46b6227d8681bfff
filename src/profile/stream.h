/* The samples that pass a filter, one by one and in time order, with those that a trace gives. */
#pragma once

#include "perfdata/hwtrace_format.h"
#include "profile/filter.h"
#include "profile/symbolizer.h"
#include "replay/feed.h"
#include "replay/fetch.h"
#include "unwind/unwinder.h"

struct stream_options {
	const struct filter *filter;
	bool as_stored;
	const text_vector *graph_functions; /* of a trace, only these and what they call; or NULL */
	u32 max_stack;
	enum inlining inlining;
	/* It is asked before the filter, and again after it. It may be NULL. */
	struct error *(*judge)(void *context, const struct sample *sample,
			       const struct scene *scene, bool is_early, bool *drops);
	void *judge_context;
};

struct stream {
	struct recording *recording;
	struct stream_options options;
	struct unwinder unwinder;
	struct fetcher fetcher;

	struct sink sink;
	struct pair_map graph_depths;
};

void stream_open(struct stream *stream, struct recording *recording,
		 const struct stream_options *options);
void stream_close(struct stream *stream);
/* The sink is given every record that is no sample, whatever the filter. */
FALLIBLE struct error *stream_play(struct stream *stream, struct sink sink);

/* Replaces the frames by a sample's stack, which is unwound if it is still a copy. */
void stream_stack(struct stream *stream, const struct sample *sample, const struct scene *scene,
		  bool with_lines, frame_vector *frames);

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
