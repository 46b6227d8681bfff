#include "profile/stream.h"

#include "base/text.h"
#include "disasm/arch.h"

struct error *stream_open(struct stream *stream, struct recording *recording,
			  const struct stream_options *options)
{
	const struct arch *arch =
		arch_find(header_text(recording->header, FEATURE_ARCH) ?: "", false);

	*stream = (struct stream){ recording, *options, .unwinder = unwinder_for(recording->header),
				   .fetcher.recorded_machine = arch ? arch->elf_machine : 0 };
	return options->itrace && !options->as_stored ?
		       hwtrace_open(recording, options->itrace, &stream->trace) :
		       NULL;
}

void stream_close(struct stream *stream)
{
	hwtrace_close(&stream->trace);
	unwinder_free(&stream->unwinder);
	fetcher_free(&stream->fetcher);
	pair_map_free(&stream->last_counts);
	pair_map_free(&stream->graph_depths);
}

struct stream_frame stream_frame_at(const struct scene *scene, u8 cpumode, u64 address)
{
	const struct site *site = scene_resolve(scene, cpumode, address);

	return (struct stream_frame){ address, cpumode, site,
				      address == CHAIN_CUT ? CUT_FRAME_NAME :
				      site && site->symbol ? site->symbol->name :
							     NULL,
				      site ? site->sources : NULL };
}

void stream_stack(struct stream *stream, const struct sample *sample, const struct scene *scene,
		  frame_vector *frames)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	struct sample unwound = *sample;

	if (attr_needs_unwinding(attr))
		unwind_if_needed(&stream->unwinder, &unwound, scene->user);
	struct chain_walk walk =
		chain_walk(unwound.chain, unwound.chain_length, stream->options.max_stack);
	frames->count = 0;
	for (u64 address; chain_next(&walk, &address);) {
		struct stream_frame frame = stream_frame_at(scene, walk.cpumode, address);
		const struct site *origin = frame.site;

		if (origin && chain_gave_return_address(&walk, chain_is_unwound(attr))) {
			origin = site_before(origin);
			binary_resolve(origin->binary);
		}
		frame.source = origin ? origin->sources : NULL;
		for (u32 i = 0; frame.source && i < origin->inline_count &&
				chain_shows_inlines(stream->options.inlining, attr);
		     i++, frame.source++)
			vector_add(frames, (struct stream_frame){ address, walk.cpumode, frame.site,
								  frame.source->function,
								  frame.source, true });
		vector_add(frames, frame);
	}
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
	const char *callee =
		moves & MOVE_CALL ?
			stream_frame_at(scene, cpumode_of_address(sample->address), sample->address)
				.function :
			NULL;
	bool enters = callee && text_vector_has(stream->options.graph_functions, callee);
	pair_map_set(&stream->graph_depths, thread, 0, enters ? depth : outside);
	return enters;
}

static struct error *offer(void *context, const struct sample *sample, const struct scene *scene)
{
	struct stream *stream = context;
	const struct filter *filter = stream->options.filter;

	if (!filter_passes_thread(filter, sample->pid, sample->tid, scene->comm) ||
	    !filter_passes_moment(filter, sample) ||
	    (stream->options.graph_functions && !is_in_graph(stream, sample, scene)))
		return NULL;
	if (filter_looks_at_code(filter)) {
		struct stream_frame frame = stream_frame_at(scene, sample->cpumode, sample->ip);

		if (!filter_passes_code(filter, frame.site, frame.function, sample->ip))
			return NULL;
	}
	return stream->sink.sample(stream->sink.context, sample, scene);
}

static void offer_stored(void *context, const struct sample *sample)
{
	struct stream *stream = context;
	const struct machine *machine = stream->recording->machine;
	__auto_type thread = &stream->recent[(u32)sample->tid % RECENT_THREADS];

	if (thread->tid != sample->tid || thread->pid != sample->pid ||
	    thread->next_epoch != machine_epoch(machine) + 1) {
		thread->pid = sample->pid;
		thread->tid = sample->tid;
		thread->next_epoch = machine_epoch(machine) + 1;
		thread->scene = machine_scene(machine, sample->pid, sample->tid, EPOCH_NOW);
		scene_name_by_number(&thread->scene, sample->tid,
				     &stream->recording->catalog->pool);
	}
	stream->error = stream->error ?: offer(stream, sample, &thread->scene);
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct stream *stream = context;
	const struct recording *recording = stream->recording;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE)
		return stream->sink.record(stream->sink.context, record, offset);
	const char *fault = sample_parse(recording->header, record, &sample);
	if (fault)
		return reader_damaged(recording->reader, offset, fault);
	sample_expand(recording->header, &sample, &stream->last_counts, offer_stored, stream);
	return stream->error;
}

struct error *stream_play(struct stream *stream, struct sink sink)
{
	stream->sink = sink;
	return stream->trace ?
		       hwtrace_play(stream->trace, (struct sink){ offer, visit, stream }) :
		       recording_play(stream->recording, !stream->options.as_stored, visit, stream);
}
