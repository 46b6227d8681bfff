#include "profile/stream.h"

#include "base/text.h"
#include "disasm/arch.h"

void stream_open(struct stream *stream, struct recording *recording,
		 const struct stream_options *options)
{
	const struct arch *arch =
		arch_find(header_text(recording->header, FEATURE_ARCH) ?: "", false);

	*stream = (struct stream){ recording, *options, .unwinder = unwinder_for(recording->header),
				   .fetcher.recorded_machine = arch ? arch->elf_machine : 0 };
}

void stream_close(struct stream *stream)
{
	unwinder_free(&stream->unwinder);
	fetcher_free(&stream->fetcher);
	pair_map_free(&stream->graph_depths);
}

void stream_stack(struct stream *stream, const struct sample *sample, const struct scene *scene,
		  bool with_lines, frame_vector *frames)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	struct sample unwound = *sample;

	if (attr_needs_unwinder(attr))
		unwind_if_needed(&stream->unwinder, &unwound, scene->user);
	symbolize_chain(&unwound, scene, stream->options.max_stack,
			inlines_wanted(stream->options.inlining, attr) |
				(with_lines ? WANT_LINES : 0),
			frames);
}

/* From the call of a chosen function to its return. */
static bool is_in_graph(struct stream *stream, const struct sample *sample,
			const struct scene *scene)
{
	u64 thread = (u32)sample->tid,
	    entry = pair_map_get(&stream->graph_depths, thread, 0).number;
	u32 moves = sample_moves(sample), outside = UINT32_MAX;

	entry = entry ?: outside;
	if (!sample->event->decoded)
		return entry != outside;
	u64 depth = sample->extra.call_depth + 1ULL;
	if (entry != outside && depth >= entry) {
		if (depth == entry && moves & MOVE_RETURN &&
		    attr_is_branch_trace(&sample->event->attr))
			pair_map_set(&stream->graph_depths, thread, 0, outside);
		return true;
	}
	const char *callee = moves & MOVE_CALL ?
				     symbolize_one(scene, cpumode_of_address(sample->address),
						   sample->address, 0)
					     .function :
				     NULL;
	bool enters = callee && text_vector_has(stream->options.graph_functions, callee);
	pair_map_set(&stream->graph_depths, thread, 0, enters ? depth : outside);
	return enters;
}

static struct error *offer(void *context, const struct sample *sample, const struct scene *scene)
{
	struct stream *stream = context;
	const struct stream_options *options = &stream->options;
	const struct filter *filter = options->filter;
	struct sample clipped;
	bool drops = false;

	if (options->judge)
		TRY(options->judge(options->judge_context, sample, scene, true, &drops));
	if (drops || !filter_passes_thread(filter, sample->pid, sample->tid, scene->comm) ||
	    !filter_passes_moment(filter, sample) ||
	    (stream->options.graph_functions && !is_in_graph(stream, sample, scene)))
		return NULL;
	if (filter_looks_at_code(filter)) {
		struct named_frame frame = symbolize_one(scene, sample->cpumode, sample->ip, 0);

		if (!filter_passes_site(filter, frame.site, frame.function, sample->ip))
			return NULL;
	}
	if (options->judge)
		TRY(options->judge(options->judge_context, sample, scene, false, &drops));
	if (drops)
		return NULL;
	return sink_sample(&stream->sink,
			   filter->times.count ? filter_clip(filter, sample, &clipped) : sample,
			   scene);
}

static struct error *pass_record(void *context, const struct record *record, u64 offset)
{
	return sink_record(&((struct stream *)context)->sink, record, offset);
}

struct error *stream_play(struct stream *stream, struct sink sink)
{
	stream->sink = sink;
	return recording_feed(stream->recording, !stream->options.as_stored,
			      (struct sink){ offer, pass_record, stream });
}
