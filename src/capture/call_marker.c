#include "capture/call_marker.h"

#include "base/text.h"
#include "disasm/arch.h"
#include "perfdata/counts.h"
#include "replay/pairing.h"

/* The name is written again so often, for the sake of --switch-output. */
#define WRITING_INTERVAL (100 * NS_PER_MS)
#define MOST_OPEN_CALLS 65536

/* A call has the same stack pointer and return address at its entry and at its return. Their order
 * says nothing, as coroutines have stacks of their own. */
struct open_call {
	u64 start, stack_pointer, return_address;
	u64 jumped; /* when it last went to unknown code with its frame taken down, or 0 */
};

struct caller {
	struct paired_thread paired;
	s32 pid;
	VECTOR(struct open_call) calls; /* the latest is last */
	bool is_mixed; /* else their stack pointers fall */
};

struct call_marker {
	const struct capture_options *options;
	const struct header *stored;
	struct sink next;
	struct pairing threads;
	marked_call_vector unwritten;
	u64 time, written_at;
	u64 whole, unfinished, cut_short;
	bool has_losses;
};

static void release_caller(void *thread)
{
	vector_free(&((struct caller *)thread)->calls);
}

struct call_marker *call_marker_new(const struct capture_options *options,
				    const struct header *stored, struct sink next)
{
	struct call_marker *marker = NEW(struct call_marker);

	*marker = (struct call_marker){
		options, stored, next, { sizeof(struct caller), release_caller }
	};
	return marker;
}

void call_marker_free(struct call_marker *marker)
{
	if (!marker)
		return;
	pairing_free(&marker->threads);
	vector_free(&marker->unwritten);
	free(marker);
}

/* Without a time, no return was seen. */
static void end_call(struct call_marker *marker, struct caller *caller, struct open_call *call,
		     u64 time)
{
	*(time ? &marker->whole : call->jumped ? &marker->cut_short : &marker->unfinished) += 1;
	if (time || call->jumped)
		vector_add(&marker->unwritten,
			   (struct marked_call){ call->start, time ?: call->jumped, caller->pid,
						 caller->paired.tid });
	caller->calls.count--;
	memmove(call, call + 1,
		(size_t)(caller->calls.items + caller->calls.count - call) * sizeof(*call));
	caller->is_mixed &= caller->calls.count > 1;
}

static void abandon_calls(struct call_marker *marker, struct caller *caller)
{
	while (caller->calls.count)
		end_call(marker, caller, vector_last(&caller->calls), 0);
}

static struct open_call place_of(const struct sample *sample)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	struct open_call call = { sample->time,
				  registers->values[__builtin_popcountll(registers->mask) - 1] };

#if defined(__aarch64__)
	call.return_address = registers->values[0] & arch_arm64.address_mask;
#else
	memcpy(&call.return_address, sample->extra.stack,
	       MIN(sample->extra.stack_size,
		   registers->abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(u32) : sizeof(u64)));
#endif
	return call;
}

static struct open_call *call_at(const struct caller *caller, u64 stack_pointer)
{
	for (size_t i = caller->calls.count; i--;) {
		struct open_call *call = &caller->calls.items[i];

		if (call->stack_pointer == stack_pointer)
			return call;
		if (call->stack_pointer > stack_pointer && !caller->is_mixed)
			break;
	}
	return NULL;
}

static void begin_call(struct call_marker *marker, struct caller *caller, struct open_call call)
{
	if (caller->calls.count == MOST_OPEN_CALLS)
		end_call(marker, caller, caller->calls.items, 0);
	caller->is_mixed |= caller->calls.count &&
			    vector_last(&caller->calls)->stack_pointer < call.stack_pointer;
	vector_add(&caller->calls, call);
}

static void take_probe(struct call_marker *marker, enum span_role role, const struct sample *sample)
{
	struct caller *caller = pairing_thread(&marker->threads, sample->tid);
	struct open_call here =
		role >= SPAN_BEGIN_MARK ? (struct open_call){ sample->time } : place_of(sample);
	struct open_call *same = call_at(caller, here.stack_pointer);
	bool begins = role == SPAN_ENTRY || role == SPAN_BEGIN_MARK;

	caller->pid = sample->pid;
	caller->paired.exited = 0;
	/* An exception, a longjmp or a jump has left the earlier call. */
	if (same && (begins || same->return_address != here.return_address ||
		     (same->jumped && role == SPAN_LOOPING_ENTRY))) {
		end_call(marker, caller, same, 0);
		same = NULL;
	}
	if (begins || (role == SPAN_LOOPING_ENTRY && !same))
		begin_call(marker, caller, here);
	else if (same && role == SPAN_JUMP)
		same->jumped = sample->time;
	else if (same && role != SPAN_LOOPING_ENTRY)
		end_call(marker, caller, same, sample->time);
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct call_marker *marker = context;
	const selector_vector *selectors = marker->options->selectors;
	u32 index = sample->event->index;
	enum span_role role =
		index < selectors->count ? selectors->items[index].span_role : SPAN_NONE;

	marker->time = sample->time;
	if (!role)
		return sink_sample(&marker->next, sample, scene);
	/* The probes are in every process, and only ours have names. */
	if (scene->comm && sample->tid > 0 && sample->extra.user_registers.abi)
		take_probe(marker, role, sample);
	return NULL;
}

static struct error *write_calls(struct call_marker *marker)
{
	AUTO_OUTPUT struct output records = { 0 };

	record_add_marked_calls(&records, marker->stored->events.items[0], marker->options->span,
				&marker->unwritten);
	marker->unwritten.count = 0;
	marker->written_at = marker->time;
	return sink_records(&marker->next, &records);
}

static struct error *take_record(void *context, const struct record *record, u64 offset)
{
	struct call_marker *marker = context;
	const struct task_record *task = (const void *)record;
	bool ends_calls =
		record->type == PERF_RECORD_EXIT ||
		(record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC);
	struct caller *caller =
		ends_calls ? pairing_find(&marker->threads,
					  record->type == PERF_RECORD_EXIT ?
						  task->tid :
						  ((const struct comm_record *)record)->tid) :
			     NULL;

	if (caller)
		abandon_calls(marker, caller);
	if (caller && record->type == PERF_RECORD_EXIT) {
		pairing_exit(&marker->threads, &caller->paired, task->time);
		pairing_forget(&marker->threads, task->time);
	}
	/* With a return and an entry lost, two calls would look like a slow one. */
	if (record->type == PERF_RECORD_LOST) {
		marker->has_losses = true;
		vector_foreach(thread, &marker->threads.threads)
			((struct caller *)*thread)->calls.count = 0;
	}
	if (record->type == RECORD_FINISHED_ROUND &&
	    marker->time - marker->written_at >= WRITING_INTERVAL)
		TRY(write_calls(marker));
	return sink_record(&marker->next, record, offset);
}

static void keep(void *context, struct survivors *survivors)
{
	sink_keep(&((struct call_marker *)context)->next, survivors);
}

struct sink call_marker_sink(struct call_marker *marker)
{
	return (struct sink){ take_sample, take_record, marker, keep };
}

struct error *call_marker_finish(struct call_marker *marker)
{
	SCOPED(text_vector_free) text_vector notes = { 0 };
	AUTO_OUTPUT struct output records = { 0 };
	AUTO_FREE char *name = format_text("%.200s", marker->options->span);

	vector_foreach(thread, &marker->threads.threads)
		abandon_calls(marker, (struct caller *)*thread);
	if (!marker->whole && !marker->cut_short && !marker->unfinished)
		vector_add(&notes, format_text("Note: %s was not called. Where the compiler has "
					       "inlined it, choose its caller for --span.",
					       name));
	if (marker->unfinished)
		vector_add(&notes,
			   format_text("Note: calls of %s that were not seen to return, and "
				       "are left out: %llu. An exception or a longjmp has left "
				       "them, or the thread or the recording has ended first.",
				       name, marker->unfinished));
	if (marker->cut_short)
		vector_add(&notes,
			   format_text("Warning: calls of %s that end in a jump to other code, "
				       "whose time they lack: %llu. Build it with "
				       "-fno-optimize-sibling-calls, or choose its caller.",
				       name, marker->cut_short));
	if (marker->has_losses)
		vector_add(&notes,
			   format_text("Warning: calls of %s are missing where samples were "
				       "lost. Choose a function that is called less often, or a "
				       "larger -m.",
				       name));
	vector_foreach(note, &notes)
		record_add_note(&records, marker->stored->events.items[0], *note);
	TRY(write_calls(marker));
	return sink_records(&marker->next, &records);
}
