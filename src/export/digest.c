#include "export/digest.h"

#include "analysis/sched_states.h"
#include "base/keyed.h"
#include "base/text.h"
#include "profile/short_names.h"

struct adder {
	struct digest *digest;
	const struct profile *profile;
	u32 *frames, *places; /* by the profile's frame, with one added */
};

const char *digest_text(struct digest *digest, const char *text)
{
	AUTO_FREE char *valid = text_as_utf8(text);

	return intern_printable(&digest->pool, valid);
}

static u32 function_for(struct digest *digest, const struct frame *frame)
{
	const struct symbol *symbol = frame->location ? frame->location->symbol : NULL;
	const char *name = frame->name,
		   *object = frame->location ? frame->location->dso->name : "[unknown]";
	bool named = !frame_is_nameless(frame);
	bool by_start = !named && name && symbol &&
			(!digest->compares ||
			 common_builds_have(&digest->builds, &frame->location->dso->id));
	AUTO_FREE char *shown =
		!named ? format_text(*object == '[' ? "%s%s%s" : "%s%s[%s]", by_start ? name : "",
				     by_start ? " " : "", object) :
			 copy_text_part(name, digest->compares ? function_stem_length(name) :
								 strlen(name));
	struct digest_function function = { digest_text(digest, shown),
					    NULL,
					    digest_text(digest, object),
					    named,
					    frame->inlined,
					    frame->cpumode == PERF_RECORD_MISC_KERNEL,
					    by_start };
	u64 kind = (digest->compares ? 0 : KEY(function.object)) | function.inlined |
		   (u64)function.kernel << 1;
	u64 number = pair_map_get(&digest->function_numbers, KEY(function.name), kind).number;

	if (!number) {
		function.kind = digest->by_address ? CODE_UNPLACED : frame_code_kind(frame);
		function.raw_name =
			named && !frame->inlined && symbol && !symbol->stub &&
					text_equal(symbol->name, frame->full_name ?: name) ?
				digest_text(digest, symbol->raw_name) :
				function.name;
		vector_add(&digest->functions, function);
		pair_map_set(&digest->function_numbers, KEY(function.name), kind,
			     number = digest->functions.count);
	}
	return (u32)number - 1;
}

static u32 known_function_for(struct digest *digest, const struct frame *frame)
{
	u64 kind = KEY(frame->location ? frame->location->dso : NULL) | frame->inlined |
		   (u64)frame_is_nameless(frame) << 1 |
		   (u64)(frame->cpumode == PERF_RECORD_MISC_KERNEL) << 2,
	    number = pair_map_get(&digest->known, KEY(frame->name), kind).number;

	if (!number)
		pair_map_set(&digest->known, KEY(frame->name), kind,
			     number = function_for(digest, frame) + 1ULL);
	return (u32)number - 1;
}

static const char *known_file(struct digest *digest, const char *file)
{
	if (!pair_map_get(&digest->known, KEY(file), UINT64_MAX).constant)
		pair_map_set_pointer(&digest->known, KEY(file), UINT64_MAX,
				     digest_text(digest, file));
	return pair_map_get(&digest->known, KEY(file), UINT64_MAX).constant;
}

static u32 frame_for(struct digest *digest, const struct frame *frame)
{
	const struct source_frame *source = frame->source;
	const struct location *location = frame->location;
	struct digest_frame made = { known_function_for(digest, frame) };
	u64 key[2] = { made.function };

	if (digest->by_address) {
		made.dso = location ? location->dso : NULL;
		made.address = location ? location->address - frame->after_call : frame->ip;
		made.file = source && source->file ? known_file(digest, source->file) : NULL;
		made.line = source ? source->line : 0;
		made.inline_depth = frame->inline_depth;
		key[0] |= (u64)frame->nesting << 32;
		key[1] = KEY(made.dso);
	}
	u64 kind = digest->by_address ? KEY(intern_bytes(&digest->pool, key, sizeof(key))) : *key,
	    number = pair_map_get(&digest->frame_numbers, kind, made.address).number;
	if (!number) {
		vector_add(&digest->frames, made);
		pair_map_set(&digest->frame_numbers, kind, made.address,
			     number = digest->frames.count);
	}
	return (u32)number - 1;
}

static u32 thread_for(struct digest *digest, const struct context *context)
{
	enum thread_state state = digest->by_state ? context->detail.state : STATE_RUNNING;
	u64 thread = (u64)(u32)context->tid << 32 | (digest->inputs.count * STATE_COUNT + state);
	u64 number = pair_map_get(&digest->thread_numbers, thread, KEY(context->comm)).number;

	if (!number) {
		vector_add(&digest->threads,
			   (struct digest_thread){ digest_text(digest, context->comm),
						   digest_text(digest, context->process_comm),
						   context->pid, context->tid,
						   (u32)digest->inputs.count - 1, state });
		pair_map_set(&digest->thread_numbers, thread, KEY(context->comm),
			     number = digest->threads.count);
	}
	return (u32)number - 1;
}

static void add_sample(struct digest *digest, struct digest_sample sample)
{
	vector_at(&digest->threads, sample.thread)->period += sample.period;
	vector_at(&digest->places, sample.place)->period += sample.period;
	vector_add(&digest->samples, sample);
}

static struct new_stack number_frames(const struct adder *adder, const struct tally *tally)
{
	struct new_stack stack;

	stack.frames = tally_stack(tally, &stack.depth);
	for (u32 i = stack.depth; i--;) {
		u32 frame = stack.frames[i];

		if (!adder->frames[frame])
			adder->frames[frame] =
				frame_for(adder->digest, &adder->profile->frames.items[frame]) + 1;
	}
	return stack;
}

static u32 place_for(const struct adder *adder, u32 frame, u32 node)
{
	struct digest *digest = adder->digest;

	if (!adder->places[frame]) {
		vector_add(&digest->places,
			   (struct digest_place){ adder->profile->frames.items[frame].location,
						  node, (u32)digest->inputs.count - 1 });
		adder->places[frame] = (u32)digest->places.count;
	}
	return adder->places[frame] - 1;
}

/* Each value is the number of a tally. */
static void add_tallies(const struct adder *adder, const struct keyed *chosen, size_t count)
{
	struct digest *digest = adder->digest;
	const struct tally *tallies = adder->profile->tallies.items;
	const struct context *context = NULL;
	struct new_stack stacks[STACKS_AT_ONCE];
	u32 thread = 0;

	for (size_t i = 0; i < count; i++) {
		stacks[i] = number_frames(adder, &tallies[chosen[i].value]);
		stacks[i].node = (u32)chosen[i].value;
	}
	if (!digest->has_no_tree)
		stack_tree_add(&digest->nodes, &digest->node_index, stacks, count, adder->frames);
	for (size_t i = 0; i < count; i++) {
		const struct tally *tally = &tallies[chosen[i].value];

		thread = tally->context == context ? thread : thread_for(digest, tally->context);
		context = tally->context;
		add_sample(digest, (struct digest_sample){
					   stacks[i].node, thread, tally->period, tally->samples,
					   place_for(adder, tally->self, stacks[i].node) });
		if (digest->timed)
			vector_last(&digest->inputs)->samples.items[chosen[i].value] =
				(u32)digest->samples.count;
	}
}

/* The stacks of the next turn, and the tallies of the one after. */
static void prefetch_tallies(const struct profile *profile, const keyed_vector *order, size_t next)
{
	const struct tally *tallies = profile->tallies.items;

	for (size_t i = next; i < next + STACKS_AT_ONCE && i + STACKS_AT_ONCE < order->count; i++) {
		const struct tally *tally = &tallies[order->items[i].value];

		__builtin_prefetch(tally->stack);
		__builtin_prefetch(tally->stack + tally->depth);
		__builtin_prefetch(&tallies[order->items[i + STACKS_AT_ONCE].value].stack);
	}
}

static void add_times(struct digest *digest, const struct profile *profile)
{
	struct digest_input *input = vector_last(&digest->inputs);
	const struct timed_sample *moments = profile->moments.items;
	size_t first = 0, end = profile->moments.count;

	while (first < end && !digest_sample_at(digest, input, &moments[first]))
		first++;
	while (first < end && !digest_sample_at(digest, input, &moments[end - 1]))
		end--;
	if (first == end)
		return;
	input->start = moments[first].time;
	input->end = MAX(moments[end - 1].time, 1);
	/* A wait ends at its sample, and may have begun before any other. */
	for (size_t i = first; digest->has_states && i < end; i++)
		if (digest_sample_at(digest, input, &moments[i]))
			input->start = MIN(input->start, moments[i].time - MIN(moments[i].period,
									       moments[i].time));

	/* The heap has a size before the first sample, and after the last. */
	const struct heap_curve *heap = &profile->counts.heap;
	if (heap->bytes.count && !profile->options.filter->times.count) {
		input->start = MIN(input->start, heap->start);
		input->end = MAX(input->end, heap->start + heap->step * heap->bytes.count);
	}
}

/* Without the recorder's own note of the clock, the file was finished when the last sample had been
 * taken. */
static void date_input(struct digest_input *input)
{
	const struct header *header = &input->profile->header;
	struct cursor span = header->features[FEATURE_SAMPLE_TIME];

	if (!input->end) {
		input->start = cursor_u64(&span);
		input->end = cursor_u64(&span);
		input->end = MAX(input->start, input->end);
	}
	if (!header_date_of(header, input->start, &input->date))
		input->date = (u64)header->modified * NS_PER_SECOND - (input->end - input->start);
}

void digest_prepare(const struct digest *digest, struct profile_options *options)
{
	options->needs = NEED_THREADS | NEED_STACKS | NEED_A_STACK_EACH |
			 (digest->timed ? NEED_MOMENTS : 0) |
			 (digest->by_address ? NEED_SOURCES : 0);
	options->inlining = digest->inlining;
}

void digest_add(struct digest *digest, const struct selection *selection,
		const struct catalog *catalog, bool is_base)
{
	const struct profile *profile = selection->profile;
	const struct event *event = profile->header.events.items[selection->events.first];
	u32 *frames = NEW_ARRAY(u32, profile->frames.count);
	AUTO_FREE u32 *places = NEW_ARRAY(u32, profile->frames.count);
	SCOPED(free_scoped) keyed_vector order = { 0 };
	size_t timed = digest->timed ? profile->tallies.count : 0;
	struct adder adder = { digest, profile, frames, places };

	digest->event_name = digest->event_name ?: digest_text(digest, event->name);
	digest->event = digest->event ?: event;
	digest->readable = profile->readable;
	digest->counts_time = event_counts_time(event);
	digest->unit = event_counts_bytes(event) ? "bytes" :
		       event_is_of_heap(event)	 ? "allocations" :
						   "events";
	digest->has_states = digest->by_state && event_is_wall(event);
	vector_add(&digest->inputs,
		   (struct digest_input){ profile,
					  catalog,
					  digest_text(digest, profile->header.path),
					  .is_base = is_base,
					  &profile->moments,
					  { NEW_ARRAY(u32, timed), timed, timed },
					  frames });
	/* So that the numbering does not depend on which thread counted what. */
	vector_reserve(&order, selection->tallies.count);
	vector_foreach(index, &selection->tallies)
		vector_add(&order,
			   (struct keyed){ selected_tally(selection, *index)->first, *index });
	keyed_sort(&order);
	vector_reserve(&digest->samples, digest->samples.count + order.count);
	if (!digest->has_no_tree)
		stack_tree_reserve(&digest->nodes, &digest->node_index,
				   order.count * USUAL_NEW_NODES);
	for (size_t i = 0; i < order.count; i += STACKS_AT_ONCE) {
		prefetch_tallies(profile, &order, i + STACKS_AT_ONCE);
		add_tallies(&adder, order.items + i, MIN(STACKS_AT_ONCE, order.count - i));
	}
	if (digest->timed)
		add_times(digest, profile);
	date_input(vector_last(&digest->inputs));
}

static void add_span(void *context, const struct task_span *span)
{
	struct digest *digest = context;
	struct digest_input *input = vector_last(&digest->inputs);
	const struct filter *filter = input->profile->options.filter;
	struct context thread = { span->name,	    span->name,
				  span->name,	    .pid = span->pid,
				  .tid = span->tid, .detail.state = (u16)span->state };

	if (!filter_passes_thread(filter, thread.pid, thread.tid, span->name) ||
	    !filter_passes_time(filter, span->end))
		return;

	u32 frame = frame_for(digest, &(struct frame){ .name = state_names[span->state] }) + 1;
	struct new_stack stack = { (u32[]){ 0 }, 1 };

	stack_tree_add(&digest->nodes, &digest->node_index, &stack, 1, &frame);
	add_sample(digest, (struct digest_sample){ stack.node, thread_for(digest, &thread),
						   span->end - span->start, 1 });
	vector_add(&digest->spans, (struct timed_sample){ span->end, span->end - span->start,
							  .tally = (u32)input->samples.count });
	vector_add(&input->samples, (u32)digest->samples.count);
	input->start = input->end ? MIN(input->start, span->start) : span->start;
	input->end = MAX(input->end, span->end);
}

struct error *digest_add_spans(struct digest *digest, struct recording *recording,
			       const struct profile *profile, bool is_base)
{
	digest->event_name = WALL_EVENT_NAME;
	digest->unit = "events";
	digest->counts_time = digest->has_states = true;
	vector_add(&digest->inputs,
		   (struct digest_input){ profile, NULL, digest_text(digest, profile->header.path),
					  .is_base = is_base, &digest->spans });
	vector_add(&digest->places, (struct digest_place){ 0 });
	TRY(sched_states_play(recording, add_span, digest));
	date_input(vector_last(&digest->inputs));
	return NULL;
}

void digest_free(struct digest *digest)
{
	common_builds_free(&digest->builds);
	vector_foreach(input, &digest->inputs) {
		vector_free(&input->samples);
		free(input->frames);
	}
	vector_free(&digest->inputs);
	vector_free(&digest->spans);
	vector_free(&digest->functions);
	vector_free(&digest->frames);
	vector_free(&digest->nodes);
	vector_free(&digest->threads);
	vector_free(&digest->samples);
	vector_free(&digest->places);
	intern_pool_free(&digest->pool);
	pair_map_free(&digest->function_numbers);
	pair_map_free(&digest->frame_numbers);
	pair_map_free(&digest->known);
	node_index_free(&digest->node_index);
	pair_map_free(&digest->thread_numbers);
}
