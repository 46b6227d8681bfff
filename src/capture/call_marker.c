#include "capture/call_marker.h"

#include "base/text.h"
#include "perfdata/counts.h"
#include "replay/pairing.h"

/* The name is written again so often, for the sake of --switch-output. */
#define WRITING_INTERVAL (100 * NS_PER_MS)

/* The stack pointer is the same at a call's entry and at its return, and tells it from others. */
struct open_call {
	u64 start, stack_pointer;
	u64 jumped; /* when it last went to unknown code with its frame taken down, or 0 */
};

struct caller {
	struct paired_thread paired;
	s32 pid;
	VECTOR(struct open_call) calls; /* the innermost is last */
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
static void end_call(struct call_marker *marker, struct caller *caller, u64 time)
{
	struct open_call call = caller->calls.items[--caller->calls.count];

	*(time ? &marker->whole : call.jumped ? &marker->cut_short : &marker->unfinished) += 1;
	if (time || call.jumped)
		vector_add(&marker->unwritten,
			   (struct marked_call){ call.start, time ?: call.jumped, caller->pid,
						 caller->paired.tid });
}

static void abandon_calls(struct call_marker *marker, struct caller *caller)
{
	while (caller->calls.count)
		end_call(marker, caller, 0);
}

static void take_probe(struct call_marker *marker, enum span_role role, const struct sample *sample)
{
	struct caller *caller = pairing_thread(&marker->threads, sample->tid);
	u64 pointer = role >= SPAN_BEGIN_MARK ? 0 : sample->extra.user_registers.values[0];

	caller->pid = sample->pid;
	caller->paired.exited = 0;
	/* An exception or a longjmp has left these. */
	while (caller->calls.count && vector_last(&caller->calls)->stack_pointer < pointer)
		end_call(marker, caller, 0);

	struct open_call *same =
		caller->calls.count && vector_last(&caller->calls)->stack_pointer == pointer ?
			vector_last(&caller->calls) :
			NULL;
	if (role == SPAN_ENTRY || role == SPAN_BEGIN_MARK ||
	    (role == SPAN_LOOPING_ENTRY && (!same || same->jumped))) {
		if (same)
			end_call(marker, caller, 0);
		vector_add(&caller->calls, (struct open_call){ sample->time, pointer });
	} else if (same && role == SPAN_JUMP) {
		same->jumped = sample->time;
	} else if (same && role != SPAN_LOOPING_ENTRY) {
		/* After a jump away, this may be a later call of the other function. */
		end_call(marker, caller,
			 role == SPAN_LATER_RETURN && same->jumped ? 0 : sample->time);
	}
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
	if (scene->comm && sample->extra.user_registers.abi)
		take_probe(marker, role, sample);
	return NULL;
}

static struct error *pass_on(const struct call_marker *marker, const struct output *records)
{
	struct block block = { (const u8 *)records->data, records->length };

	block_foreach(record, &block)
		TRY(sink_record(&marker->next, record, 0));
	return NULL;
}

static struct error *write_calls(struct call_marker *marker)
{
	AUTO_OUTPUT struct output records = { 0 };

	record_add_marked_calls(&records, marker->stored->events.items[0], marker->options->span,
				&marker->unwritten);
	marker->unwritten.count = 0;
	marker->written_at = marker->time;
	return pass_on(marker, &records);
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
	return pass_on(marker, &records);
}
