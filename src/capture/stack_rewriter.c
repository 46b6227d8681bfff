#include "capture/stack_rewriter.h"

#include "unwind/unwinder.h"

struct stack_rewriter {
	const struct header *stored;
	struct unwinder unwinder;
	struct output rewritten;
};

struct stack_rewriter *stack_rewriter_new(const struct header *stored)
{
	struct stack_rewriter *rewriter = NEW(struct stack_rewriter);

	*rewriter = (struct stack_rewriter){ .stored = stored, .unwinder = unwinder_for(stored) };
	return rewriter;
}

void stack_rewriter_free(struct stack_rewriter *rewriter)
{
	if (!rewriter)
		return;
	unwinder_free(&rewriter->unwinder);
	output_free(&rewriter->rewritten);
	free(rewriter);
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
		stack->end = UNWOUND_TOO_DEEP;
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

const struct record *stack_rewriter_rewrite(struct stack_rewriter *rewriter, struct sample *sample,
					    const struct space *space)
{
	if (!is_rewritten(rewriter->stored, sample))
		return sample->record;
	unwind_sample(&rewriter->unwinder, sample, space, NULL);
	return rewrite(rewriter, sample);
}
