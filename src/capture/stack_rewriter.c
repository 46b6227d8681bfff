#include "capture/stack_rewriter.h"

#include "base/clock.h"
#include "capture/live_stacks.h"

struct waiting_record {
	struct record *record;
	struct scene scene;
	u64 due; /* 0 for one that only keeps its place */
};

struct stack_rewriter {
	const struct header *live_header, *stored;
	record_sink *sink;
	void *context;
	clockid_t clock;
	struct unwinder unwinder;
	struct live_stacks *live;
	VECTOR(struct waiting_record) waiting;
	struct output rewritten;
	u64 newest;
};

struct stack_rewriter *stack_rewriter_new(const struct header *live, const struct header *stored,
					  record_sink *sink, void *context)
{
	struct stack_rewriter *rewriter = NEW(struct stack_rewriter);
	clockid_t clock = live->events.items[0]->attr.clockid;

	*rewriter = (struct stack_rewriter){ .live_header = live,
					     .stored = stored,
					     .sink = sink,
					     .context = context,
					     .clock = clock,
					     .unwinder = unwinder_for(stored),
					     .live = live_stacks_new(clock) };
	return rewriter;
}

void stack_rewriter_free(struct stack_rewriter *rewriter)
{
	if (!rewriter)
		return;
	vector_foreach(entry, &rewriter->waiting)
		free(entry->record);
	vector_free(&rewriter->waiting);
	unwinder_free(&rewriter->unwinder);
	live_stacks_free(rewriter->live);
	output_free(&rewriter->rewritten);
	free(rewriter);
}

bool stack_rewriter_is_waiting(const struct stack_rewriter *rewriter)
{
	return rewriter->waiting.count;
}

bool stack_rewriter_was_denied(const struct stack_rewriter *rewriter)
{
	return live_stacks_were_denied(rewriter->live);
}

static bool is_rewritten(const struct header *stored, const struct sample *sample)
{
	return attr_is_unwound(&stored->events.items[sample->event->index]->attr);
}

static void append_span(struct output *out, const void *start, const void *end)
{
	output_bytes(out, start, (size_t)((const u8 *)end - (const u8 *)start));
}

/* What follows the copy and its size, to the end of the record. */
static void append_rest(struct output *out, const struct sample *sample)
{
	const struct sample_extras *extra = &sample->extra;

	append_span(out, extra->stack + extra->stack_room + (extra->stack_room ? sizeof(u64) : 0),
		    (const u8 *)sample->record + sample->record->size);
}

void record_append_compact(struct output *out, const struct header *live,
			   const struct header *stored, const struct record *record)
{
	size_t start = out->length;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE || sample_parse(live, record, &sample) ||
	    !is_rewritten(stored, &sample)) {
		output_bytes(out, record, record->size);
		return;
	}
	u64 size = sample.extra.stack_size & ~7ULL;

	append_span(out, record, sample.extra.stack - sizeof(u64));
	output_u64(out, size);
	output_bytes(out, sample.extra.stack, size);
	if (size)
		output_u64(out, size);
	append_rest(out, &sample);
	record_end(out, start);
}

/* Builds the record from the sample and from what the unwinder holds, and points the sample at its
 * chain. */
static const struct record *rewrite(struct stack_rewriter *rewriter, struct sample *sample)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	const u8 *copy_field = sample->extra.stack - sizeof(u64);
	const u8 *registers_field =
		(registers->values ? (const u8 *)registers->values : copy_field) - sizeof(u64);
	const raw_u64 *old_chain = sample->chain, *old_end = old_chain + sample->chain_length;
	size_t others = (size_t)(sample->record->size - sample->extra.stack_room);
	struct unwound *stack = &rewriter->unwinder.stack;
	struct output *out = &rewriter->rewritten;

	if (stack->addresses.count > (RECORD_MAX_SIZE - others) / sizeof(u64)) {
		stack->addresses.count = (RECORD_MAX_SIZE - others) / sizeof(u64);
		stack->end = UNWOUND_STUCK;
	}
	unwinder_give_chain(&rewriter->unwinder, sample);
	out->length = 0;
	append_span(out, sample->record, old_chain - 1);
	output_u64(out, sample->chain_length);
	output_bytes(out, sample->chain, sample->chain_length * sizeof(u64));
	append_span(out, old_end, registers_field);
	append_rest(out, sample);
	record_end(out, 0);
	return (const struct record *)out->data;
}

static void hold(struct stack_rewriter *rewriter, const struct record *record,
		 const struct scene *scene, u64 due)
{
	vector_add(&rewriter->waiting,
		   (struct waiting_record){ copy_bytes(record, record->size),
					    scene ? *scene : (struct scene){ 0 }, due });
}

struct error *stack_rewriter_add(struct stack_rewriter *rewriter, const struct record *record,
				 struct sample *sample, const struct scene *scene)
{
	if (sample && is_rewritten(rewriter->stored, sample)) {
		rewriter->newest = sample->time;
		unwind_sample(&rewriter->unwinder, sample, scene->user);
		live_stacks_observe(rewriter->live, &rewriter->unwinder, sample, scene->user);
		if (rewriter->unwinder.stack.end == UNWOUND_OUT_OF_STACK) {
			hold(rewriter, record, scene, sample->time + EVIDENCE_WINDOW);
			return NULL;
		}
		record = rewrite(rewriter, sample);
	}
	if (!rewriter->waiting.count)
		return rewriter->sink(rewriter->context, record, sample, scene);
	hold(rewriter, record, scene, 0);
	return NULL;
}

static struct error *release_one(struct stack_rewriter *rewriter,
				 const struct waiting_record *entry)
{
	const struct record *record = entry->record;
	struct sample sample;

	if (record->type != PERF_RECORD_SAMPLE ||
	    sample_parse(entry->due ? rewriter->live_header : rewriter->stored, record, &sample))
		return rewriter->sink(rewriter->context, record, NULL, NULL);
	if (entry->due) {
		unwind_sample(&rewriter->unwinder, &sample, entry->scene.user);
		live_stacks_join(rewriter->live, &rewriter->unwinder, &sample, entry->scene.user);
		record = rewrite(rewriter, &sample);
	}
	return rewriter->sink(rewriter->context, record, &sample, &entry->scene);
}

struct error *stack_rewriter_release(struct stack_rewriter *rewriter, bool everything)
{
	u64 now = everything ? ~0ULL : clock_ns(rewriter->clock);
	struct error *error = NULL;
	size_t done = 0;

	for (; !error && done < rewriter->waiting.count && rewriter->waiting.items[done].due <= now;
	     done++) {
		error = release_one(rewriter, &rewriter->waiting.items[done]);
		free(rewriter->waiting.items[done].record);
	}
	vector_drop_front(&rewriter->waiting, done);
	if (!error)
		live_stacks_forget(rewriter->live,
				   rewriter->waiting.count ?
					   rewriter->waiting.items->due - EVIDENCE_WINDOW :
					   rewriter->newest);
	return error;
}
