#include "capture/stack_rewriter.h"

#include "capture/language_frames.h"
#include "capture/live_code.h"
#include "capture/stack_guards.h"
#include "capture/stack_mirror.h"
#include "capture/thread_stops.h"
#include "perfdata/hidden_frames.h"

/* Threads share them by their numbers. */
#define LAST_STACKS 64

struct stack_rewriter {
	const struct capture_options *options;
	const struct header *stored;
	struct unwinder unwinder;
	struct stack_mirror *mirror;
	struct stack_guards *guards;
	struct live_code *code;
	struct output rewritten;
	struct language_frames *languages; /* or NULL */
	struct thread_stops *stops; /* or NULL */
	struct last_callers last_callers[LAST_STACKS];
	bool must_be_prompt;
};

struct stack_rewriter *stack_rewriter_new(const struct capture_options *options,
					  const struct header *stored, const struct bpf_stacks *bpf)
{
	struct stack_rewriter *rewriter = NEW(struct stack_rewriter);

	*rewriter =
		(struct stack_rewriter){ options,
					 stored,
					 unwinder_for(stored),
					 stack_mirror_new(bpf),
					 stack_guards_new(&options->sources->host, options->clock),
					 live_code_new(&options->sources->host, options->clock) };
	return rewriter;
}

void stack_rewriter_add_languages(struct stack_rewriter *rewriter,
				  struct language_frames *languages, struct thread_stops *stops)
{
	rewriter->languages = languages;
	rewriter->stops = stops;
}

void stack_rewriter_add_dumps(struct stack_rewriter *rewriter, struct dump_finder dumps)
{
	rewriter->unwinder.dumps = dumps;
}

static void forget_last_callers(struct stack_rewriter *rewriter)
{
	for (size_t i = 0; i < LAST_STACKS; i++)
		last_callers_free(&rewriter->last_callers[i]);
}

void stack_rewriter_free(struct stack_rewriter *rewriter)
{
	if (!rewriter)
		return;
	unwinder_free(&rewriter->unwinder);
	forget_last_callers(rewriter);
	stack_mirror_free(rewriter->mirror);
	stack_guards_free(rewriter->guards);
	live_code_free(rewriter->code);
	output_free(&rewriter->rewritten);
	language_frames_free(rewriter->languages);
	free(rewriter);
}

void stack_rewriter_forget(struct stack_rewriter *rewriter, const struct machine *machine,
			   const struct pair_map *kept, bool closed_any)
{
	live_code_forget_spaces(rewriter->code);
	forget_last_callers(rewriter);
	if (closed_any)
		unwinder_forget(&rewriter->unwinder, kept);
	if (rewriter->languages)
		language_frames_forget(rewriter->languages, machine, kept);
}

void stack_rewriter_look_ahead(struct stack_rewriter *rewriter, const struct block *tasks)
{
	if (rewriter->languages)
		language_frames_look_ahead(rewriter->languages, tasks);
}

bool stack_rewriter_is_in_a_hurry(const struct stack_rewriter *rewriter)
{
	return stack_guards_are_busy(rewriter->guards) ||
	       (rewriter->languages && language_frames_are_in_a_hurry(rewriter->languages));
}

bool stack_rewriter_can_wait(const struct stack_rewriter *rewriter)
{
	return !rewriter->must_be_prompt;
}

int stack_rewriter_refusal(const struct stack_rewriter *rewriter)
{
	return stack_guards_refusal(rewriter->guards);
}

bool stack_rewriter_follow(struct stack_rewriter *rewriter, const struct record *record)
{
	if (rewriter->languages)
		language_frames_follow(rewriter->languages, record);
	if (record->type == RECORD_CONDENSED)
		stack_mirror_apply(rewriter->mirror, (const void *)record);
	else if (record->type == RECORD_FINISHED_ROUND)
		stack_guards_check(rewriter->guards);
	else if (record->type == PERF_RECORD_EXIT)
		stack_guards_forget_thread(rewriter->guards,
					   ((const struct task_record *)record)->tid);
	return record->type == RECORD_CONDENSED;
}

bool sample_is_rewritten(const struct header *stored, const struct sample *sample)
{
	return attr_is_unwound(&stored->events.items[sample->event->index]->attr);
}

static void append_span(struct output *out, const void *start, const void *end)
{
	/* It is negative only in a record that is being overwritten: see ring_peek(). */
	output_bytes(out, start, (size_t)MAX((const u8 *)end - (const u8 *)start, 0));
}

/* What follows the copy and its size, to the end of the record. */
static void append_rest(struct output *out, const struct sample *sample)
{
	const struct sample_extras *extra = &sample->extra;

	append_span(out, extra->stack + extra->stack_room + (extra->stack_room ? sizeof(u64) : 0),
		    (const u8 *)sample->record + sample->record->size);
}

void sample_append_compact(struct output *out, const struct sample *sample)
{
	sample_append_with_stack(out, sample, sample->extra.stack, sample->extra.stack_size);
}

void sample_append_with_stack(struct output *out, const struct sample *sample, const u8 *stack,
			      u64 size)
{
	size_t start = out->length;

	size &= ~7ULL;
	append_span(out, sample->record, sample->extra.stack - sizeof(u64));
	output_u64(out, size);
	output_bytes(out, stack, size);
	if (size)
		output_u64(out, size);
	append_rest(out, sample);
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

static struct stack_region generated_code(struct stack_rewriter *rewriter,
					  const struct sample *sample, const struct space *space)
{
	const struct mapping *mapping =
		sample->cpumode == PERF_RECORD_MISC_USER ? space_find(space, sample->ip) : NULL;

	return mapping && binary_is_generated(mapping->binary) && sample->event->attr.use_clockid ?
		       live_code_at(rewriter->code, sample, sample->ip) :
		       (struct stack_region){ 0 };
}

/* Why no BPF program has run a probe for the sample, or NULL if one should have. */
static const char *explain_no_probe(const struct stack_rewriter *rewriter,
				    const struct sample *sample)
{
	const selector_vector *selectors = rewriter->options->selectors;

	if (sample->event->index >= selectors->count)
		return "Their threads were asleep before sear had found the interpreter.";
	if (selectors->items[sample->event->index].runs_bpf)
		return NULL;
	if (selectors->items[sample->event->index].attr.type == PERF_TYPE_TRACEPOINT)
		return "They are not read at tracepoints. To see where threads wait, record with "
		       "--wall.";
	return rewriter->stops ? thread_stops_explain(rewriter->stops, sample) : NULL;
}

/* Returns what is to blame if the stack has run out. */
static enum cut_cause unwind(struct stack_rewriter *rewriter, const struct sample *sample,
			     const struct space *space)
{
	const struct stack_memory *view = stack_mirror_view(rewriter->mirror, sample);
	struct unwinder *unwinder = &rewriter->unwinder;
	u32 event = sample->event->index;

	unwinder->code = view ? stack_mirror_code(rewriter->mirror) :
				generated_code(rewriter, sample, space);
	if (rewriter->languages)
		unwinder->guide =
			language_frames_begin(rewriter->languages, sample, space, unwinder->code,
					      view ? stack_mirror_layout(rewriter->mirror) : NULL,
					      explain_no_probe(rewriter, sample));
	unwinder->trusts_links = false;
	/* For the guards. */
	unwinder->notes_slots = !view;
	unwinder->last = view && !unwinder->guide.step ?
				 &rewriter->last_callers[(u32)sample->tid % LAST_STACKS] :
				 NULL;
	unwind_sample(unwinder, sample, space, view);
	if (unwinder->stack.end == UNWOUND_NO_RULE &&
	    live_code_links_frames(rewriter->code, sample->pid, space)) {
		unwinder->trusts_links = true;
		unwind_sample(unwinder, sample, space, view);
	}
	if (view && sample->cpumode != PERF_RECORD_MISC_USER &&
	    stack_mirror_saw_no_program(rewriter->mirror)) {
		unwinder->stack.addresses.count = 0;
		unwinder->stack.end = UNWOUND_WHOLE;
	}
	rewriter->must_be_prompt |= !view || unwinder->guide.step || unwinder->stack.has_generated;
	if (view) {
		stack_mirror_learn(rewriter->mirror, &unwinder->stack);
		return stack_mirror_limit(rewriter->mirror, &unwinder->stack);
	}
	/* The event of blocked_stacks.h is not one of the kernel's. */
	if (event >= rewriter->options->selectors->count)
		return CUT_BEYOND_COPY;
	/* The registers would have come with the layout. A kernel thread has no use for them. */
	if (!sample->extra.user_registers.abi &&
	    (space || sample->cpumode == PERF_RECORD_MISC_USER) &&
	    selector_withheld_fields(&rewriter->options->selectors->items[event]))
		unwinder->stack.end = UNWOUND_OUT_OF_STACK;
	if (rewriter->options->selectors->items[event].runs_bpf)
		return CUT_NO_ROOM;
	if (unwinder->stack.end == UNWOUND_OUT_OF_STACK && sample->event->attr.use_clockid &&
	    !rewriter->options->selectors->items[event].woken_offset)
		return stack_guards_finish(rewriter->guards, unwinder, sample, space);
	return CUT_BEYOND_COPY;
}

const struct record *stack_rewriter_rewrite(struct stack_rewriter *rewriter, struct sample *sample,
					    const struct space *space)
{
	if (!sample_is_rewritten(rewriter->stored, sample))
		return sample->record;

	enum cut_cause limit = unwind(rewriter, sample, space);
	const struct binary_settings *names = rewriter->options->names;

	if (rewriter->unwinder.guide.step)
		sample->remark =
			language_frames_weave(rewriter->languages, &rewriter->unwinder.stack);

	const struct record *record = rewrite(rewriter, sample);
	if (!names || !names->shows_interpreter)
		sample_move_to_shown(sample);
	if (sample->cut_cause == CUT_BEYOND_COPY)
		sample->cut_cause = (u8)limit;
	return record;
}
