#include "capture/waits.h"

#include "base/clock.h"
#include "capture/stand_ins.h"
#include "capture/wake_ups.h"
#include "perfdata/hidden_frames.h"
#include "perfdata/wait_causes.h"
#include "replay/pairing.h"

#include <unistd.h>

/* Waits that differ by less than a factor of two are of one class. Longer ones are all looked at.
 */
#define CLASSES 22
#define LONG_WAIT (1ULL << (CLASSES - 1))
#define LEAST_PIECE (50 * NS_PER_MS)
#define LONGEST_DEBT NS_PER_SECOND

struct waiter {
	struct paired_thread paired; /* the kind of its span is the thread's state */
	s32 pid, cpu;
	u64 counted; /* up to this time */
	u64_vector chain; /* of this wait, or empty */
	size_t user_part; /* where that starts in it */
	u8 cut_cause;
	const char *remark;
	struct scene scene;
	bool denied, has_had_stack, was_read_again;
	/* Of its latest block, until that is written. Without a start there is none. */
	struct wait_cause cause;
	u64_vector waker_chain;
	bool is_stopped; /* by us, in this wait or the next */
	s64 unsampled; /* time on the CPU beyond what its samples stand for */
	/* Short waits without a stack, by state and class; and since when there are any. */
	u64 debts[2][CLASSES], in_debt_since;
};

struct waits {
	const struct capture_options *options;
	const struct header *unwound, *stored;
	const struct event *event, *switches, *sightings;
	struct sink next;
	struct blocked_stacks *blocked;
	struct pipeline *const *pipeline;
	struct pairing threads;
	struct output record;
	bool counts, counts_kernel, whole_system;
	bool knows_scheduler;
	u64 scheduler_start, scheduler_end;
	u64 total, stood_in[STAND_IN_COUNT];
	struct error *error;
};

static void release_waiter(void *thread)
{
	vector_free(&((struct waiter *)thread)->chain);
	vector_free(&((struct waiter *)thread)->waker_chain);
}

struct waits *waits_new(const struct capture_options *options, const struct target *target,
			const struct header *unwound, const struct header *stored,
			struct blocked_stacks *blocked, struct pipeline *const *pipeline,
			struct sink next)
{
	struct waits *waits = NEW(struct waits);
	const struct event *event =
		*vector_at(&stored->events, options->wall ? 0 : stored->events.count - 1);

	*waits = (struct waits){ options,
				 unwound,
				 stored,
				 event,
				 *vector_at(&unwound->events, unwound->events.count - 2),
				 *vector_at(&unwound->events, unwound->events.count - 1),
				 next,
				 blocked,
				 pipeline,
				 { sizeof(struct waiter), release_waiter },
				 .counts_kernel = options->wall && event->attr.exclude_kernel,
				 .whole_system = target->whole_cpus };
	return waits;
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	pairing_free(&waits->threads);
	output_free(&waits->record);
	free(waits);
}

/* The part of a span that one sample stands for. */
struct piece {
	enum thread_state state;
	u64 end, length;
};

/* The chain starts with the marker of its level. */
static void emit(struct waits *waits, const struct waiter *thread, struct piece piece,
		 const u64 *chain, size_t depth, const struct scene *scene)
{
	struct output *out = &waits->record;
	u16 level = chain[0] == (u64)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER :
							 PERF_RECORD_MISC_KERNEL;
	struct sample sample;

	if (!piece.length || waits->error)
		return;
	out->length = 0;
	record_begin(out, PERF_RECORD_SAMPLE, level | state_misc(piece.state));
	output_u64(out, waits->event->ids.count ? waits->event->ids.items[0] : 0);
	output_u64(out, chain[depth > 2 && chain[1] == USER_MARKER ? 2 : 1]);
	output_u32(out, (u32)thread->pid);
	output_u32(out, (u32)thread->paired.tid);
	output_u64(out, piece.end);
	if (waits->event->attr.sample_type & PERF_SAMPLE_CPU)
		output_u64(out, (u32)MAX(thread->cpu, 0));
	output_u64(out, piece.length);
	output_u64(out, depth);
	output_bytes(out, chain, depth * sizeof(u64));
	record_end(out, 0);
	waits->total += piece.length;
	if (sample_parse(waits->stored, (const void *)out->data, &sample))
		return;
	sample.cut_cause = thread->cut_cause;
	sample.remark = scene->user ? thread->remark : NULL;
	waits->error = sink_sample(&waits->next, &sample, scene);
}

static void emit_stand_in(struct waits *waits, const struct waiter *thread, struct piece piece,
			  enum stand_in kind)
{
	/* The kernel's own threads have no stack to show, and would bury the rest. */
	if (waits->whole_system && !thread->has_had_stack && !thread->denied)
		return;

	struct scene scene = machine_scene(pipeline_machine(*waits->pipeline), thread->pid,
					   thread->paired.tid, EPOCH_NOW);
	scene.user = NULL;
	waits->stood_in[kind] += piece.length;
	emit(waits, thread, piece, (u64[]){ (u64)PERF_CONTEXT_KERNEL, stand_in_address(kind) }, 2,
	     &scene);
}

static void write_off_debts(struct waits *waits, struct waiter *thread, u64 time)
{
	for (enum thread_state state = STATE_BLOCKED; state <= STATE_WAITING; state++) {
		struct piece piece = { state, time };

		for (size_t i = 0; i < CLASSES; i++)
			piece.length += thread->debts[state - STATE_BLOCKED][i];
		emit_stand_in(waits, thread, piece,
			      thread->denied && state == STATE_BLOCKED ? DENIED : TOO_SHORT);
	}
	memset(thread->debts, 0, sizeof(thread->debts));
	thread->in_debt_since = 0;
}

/* Timer samples that fall in the kernel are withheld from an ordinary user, and leave a gap. */
static void count_running(struct waits *waits, struct waiter *thread, struct piece piece)
{
	const struct perf_event_attr *attr = &waits->event->attr;
	s64 period = (s64)(attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period);

	thread->unsampled += (s64)piece.length;
	if (!waits->counts_kernel || thread->unsampled < 3 * period)
		return;
	piece.length = (u64)(thread->unsampled - period);
	thread->unsampled = period;
	emit_stand_in(waits, thread, piece, IN_KERNEL);
}

/* Counts the thread's time up to now. A short wait that has a stack also stands for the earlier
 * ones of its class that had none. */
static void count_until(struct waits *waits, struct waiter *thread, u64 time)
{
	struct piece piece = { (enum thread_state)thread->paired.open.kind, time,
			       time - MIN(time, thread->counted) };

	/* It would run if we let it. */
	if (piece.state == STATE_BLOCKED && thread->is_stopped)
		piece.state = STATE_WAITING;
	thread->counted = MAX(time, thread->counted);
	if (!waits->counts || !thread->paired.open.start || !piece.length ||
	    (piece.state == STATE_WAITING && !waits->options->wall))
		return;
	if (piece.state == STATE_RUNNING) {
		count_running(waits, thread, piece);
		return;
	}

	/* The timer runs on through a switch, so samples may stand for a part of the wait already.
	 */
	thread->unsampled += (s64)piece.length;
	piece.length = (u64)MAX(MIN(thread->unsampled, (s64)piece.length), 0);
	thread->unsampled -= (s64)piece.length;

	u64 whole = time - thread->paired.open.start;
	u64 *debt = whole < LONG_WAIT ? &thread->debts[piece.state - STATE_BLOCKED]
						      [63 - __builtin_clzll(whole | 1)] :
					NULL;
	if (thread->chain.count) {
		/* How the kernel came to preempt a thread is of no interest. */
		size_t first = piece.state == STATE_BLOCKED ? 0 : thread->user_part;

		piece.length += debt ? *debt : 0;
		emit(waits, thread, piece, thread->chain.items + first, thread->chain.count - first,
		     &thread->scene);
	} else if (!debt) {
		emit_stand_in(waits, thread, piece,
			      thread->denied && piece.state == STATE_BLOCKED ? DENIED : UNSEEN);
	}
	if (debt) {
		*debt = thread->chain.count ? 0 : *debt + piece.length;
		thread->in_debt_since = thread->in_debt_since ?: time;
	}
}

/* Only a wait with a stack has samples of its own. */
static void write_cause(struct waits *waits, struct waiter *thread, u64 time)
{
	struct wait_cause *cause = &thread->cause;

	cause->tid = thread->paired.tid;
	cause->end = cause->end ?: time;
	cause->chain = thread->waker_chain.items;
	cause->chain_length = thread->waker_chain.count;
	if (cause->start && thread->chain.count && (cause->lock || cause->chain_length) &&
	    waits->options->wall && !waits->error) {
		waits->record.length = 0;
		record_add_wait_cause(&waits->record, waits->event, cause);
		waits->error = sink_record(&waits->next, (const void *)waits->record.data, 0);
	}
	*cause = (struct wait_cause){ 0 };
	thread->waker_chain.count = 0;
}

static void change_state(struct waits *waits, struct waiter *thread, enum thread_state state,
			 u64 time)
{
	bool was_blocked = thread->cause.start;

	/* If a record was lost, the wait may have ended long ago. */
	if (state == STATE_RUNNING || thread->paired.open.kind == STATE_RUNNING)
		count_until(waits, thread, time);
	if (state == STATE_BLOCKED)
		thread->cause.start = time;
	if (state == STATE_RUNNING) {
		write_cause(waits, thread, time);
		thread->chain.count = 0;
		thread->was_read_again = false;
	}
	if (state == STATE_RUNNING && was_blocked)
		thread->is_stopped = false;
	span_begin(&thread->paired.open, state, time);
	thread->counted = time;
}

static struct waiter *waiter_for(struct waits *waits, const struct sample *sample)
{
	struct waiter *thread = pairing_thread(&waits->threads, sample->tid);

	thread->pid = sample->pid;
	thread->cpu = sample->cpu < 0 ? thread->cpu : sample->cpu;
	return thread;
}

static bool is_new(const struct waiter *thread)
{
	return !thread->paired.open.start && !thread->counted && !thread->paired.exited;
}

static bool is_in_scheduler(struct waits *waits, u64 address)
{
	if (!waits->knows_scheduler &&
	    !host_scheduler_text(&waits->options->sources->host, &waits->scheduler_start,
				 &waits->scheduler_end))
		waits->scheduler_end = 0;
	waits->knows_scheduler = true;
	return address >= waits->scheduler_start && address < waits->scheduler_end;
}

/* Every wait ends in the scheduler. Without its frames, the innermost one tells what is awaited. */
static void keep_stack(struct waits *waits, struct waiter *thread, const struct sample *sample,
		       const struct scene *scene)
{
	u64 user = sample_kernel_words(sample), first = 1;

	thread->chain.count = 0;
	thread->scene = *scene;
	if (user + 1 >= sample->chain_length || sample->chain[user + 1] == CHAIN_CUT)
		return;
	while (first < user && is_in_scheduler(waits, sample->chain[first]))
		first++;
	if (first < user)
		vector_add(&thread->chain, (u64)PERF_CONTEXT_KERNEL);
	for (u64 i = MIN(first, user); i < sample->chain_length; i++) {
		if (i == user)
			thread->user_part = thread->chain.count;
		vector_add(&thread->chain, sample->chain[i]);
	}
	thread->cut_cause = sample->cut_cause;
	thread->remark = sample->remark;
	thread->denied = false;
	thread->has_had_stack = true;
}

/* Long waits are written in pieces, so that the file has them even if they never end. */
static void take_time(struct waits *waits, enum sighting kind, u64 time)
{
	pairing_forget(&waits->threads, time);
	vector_foreach(each, &waits->threads.threads) {
		struct waiter *thread = (struct waiter *)*each;

		if (kind != SIGHTING_TICK || thread->counted + LEAST_PIECE <= time)
			count_until(waits, thread, time);
		if (thread->in_debt_since &&
		    (kind == SIGHTING_END || thread->in_debt_since + LONGEST_DEBT <= time))
			write_off_debts(waits, thread, time);
		if (kind == SIGHTING_END)
			write_cause(waits, thread, time);
	}
	waits->counts = kind == SIGHTING_START || (waits->counts && kind == SIGHTING_TICK);
}

/* A probe is set at the latest by the first sample that lacks its reading. */
static void want_more_if_lacking(struct waits *waits, struct waiter *thread,
				 const struct sample *sample)
{
	bool is_cut = sample->cut_cause == CUT_BEYOND_COPY || sample->cut_cause == CUT_LENT_STACK ||
		      sample->cut_cause == CUT_BEYOND_REACH ||
		      sample->cut_cause == CUT_BEYOND_GUESS;

	if (is_cut || (sample->remark && !thread->was_read_again))
		blocked_stacks_read_again(waits->blocked, sample->tid, is_cut);
	thread->was_read_again |= !!sample->remark;
}

/* A stack holds only if the thread was in one and the same wait all the time that it was read. */
static void take_sighting(struct waits *waits, const struct sample *sample,
			  const struct scene *scene)
{
	struct waiter *thread = waiter_for(waits, sample);

	if (is_new(thread))
		change_state(waits, thread, STATE_BLOCKED, sample->period);
	if (sighting_kind(sample) == SIGHTING_DENIED) {
		thread->denied = true;
	} else if (thread->paired.open.kind == STATE_BLOCKED &&
		   thread->paired.open.start <= sample->period &&
		   (!thread->chain.count || thread->cut_cause || thread->remark)) {
		keep_stack(waits, thread, sample, scene);
		thread->cause.lock = sample->address >> SIGHTING_BITS;
		want_more_if_lacking(waits, thread, sample);
	}
}

static void take_own_sample(struct waits *waits, const struct sample *sample,
			    const struct scene *scene)
{
	struct waiter *thread = waiter_for(waits, sample);

	if (is_new(thread))
		change_state(waits, thread, STATE_RUNNING, sample->time);
	else
		thread->unsampled -= (s64)sample->period;
	waits->total += sample->period;
	if (thread->is_stopped)
		keep_stack(waits, thread, sample, scene);
}

/* A wake-up may have several samples, with and without a stack, in any order. */
static void take_wake_up(struct waits *waits, const struct selector *selector,
			 const struct sample *sample, const struct scene *scene)
{
	struct waiter *thread = pairing_find(&waits->threads, wake_up_thread(selector, sample));
	const struct paired_thread *waker = pairing_find(&waits->threads, sample->tid);

	if (!thread || !thread->cause.start)
		return;
	if (thread->paired.open.kind == STATE_BLOCKED) {
		count_until(waits, thread, sample->time);
		thread->cause.end = sample->time;
		span_begin(&thread->paired.open, STATE_WAITING, sample->time);
	}
	if (!thread->chain.count ||
	    !wake_up_chain(sample, scene, waker && waker->exited, &thread->waker_chain))
		return;
	thread->cause.waker_pid = sample->pid;
	thread->cause.waker_tid = sample->tid;
}

static void start_afresh(struct waiter *thread)
{
	release_waiter(thread);
	*thread = (struct waiter){ { thread->paired.tid }, thread->pid };
}

static void end_thread(struct waits *waits, struct waiter *thread, u64 time)
{
	change_state(waits, thread, STATE_RUNNING, time);
	write_off_debts(waits, thread, time);
	start_afresh(thread);
	pairing_exit(&waits->threads, &thread->paired, time);
}

static void take_task(struct waits *waits, const struct task_record *task)
{
	u64 time = record_time(waits->unwound, &task->header);
	struct sample id = { .pid = task->pid, .tid = task->tid, .cpu = -1 };

	/* There are no ticks while the recording is paused. */
	pairing_forget(&waits->threads, time);
	if (time && task->header.type == PERF_RECORD_EXIT)
		end_thread(waits, waiter_for(waits, &id), time);
	else if (time)
		start_afresh(waiter_for(waits, &id));
}

/* If another thread than the first calls exec, the first exits and the caller takes over its id. No
 * record says that the caller's old id is gone. */
static void take_exec(struct waits *waits, const struct sample *id)
{
	struct waiter *thread = waiter_for(waits, id);

	if (thread->paired.exited) {
		vector_foreach(each, &waits->threads.threads)
			if (((struct waiter *)*each)->pid == id->pid && !(*each)->exited)
				end_thread(waits, (struct waiter *)*each, id->time);
		thread->paired.exited = 0;
	}
	change_state(waits, thread, STATE_RUNNING, id->time);
}

static struct error *take_record(void *context, const struct record *record, u64 offset)
{
	struct waits *waits = context;
	bool passes = true;
	struct sample id;

	if (record_is_switch(record)) {
		sample_id_parse(waits->unwound, record, &id);
		passes = waits->options->switch_events;

		struct waiter *thread = id.tid > 0 ? waiter_for(waits, &id) : NULL;
		/* With -a a thread's last switch follows its exit, and that is no wait. */
		if (thread && !thread->paired.exited)
			change_state(waits, thread, record_state(record), id.time);
	} else if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK) {
		take_task(waits, (const void *)record);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		sample_id_parse(waits->unwound, record, &id);
		take_exec(waits, &id);
	}
	TRY(error_take(&waits->error));
	return passes ? sink_record(&waits->next, record, offset) : NULL;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct waits *waits = context;
	u32 event = sample->event->index;

	if (event == waits->sightings->index) {
		if (sighting_kind(sample) >= SIGHTING_START)
			take_time(waits, sighting_kind(sample), sample->time);
		else if (sighting_kind(sample) == SIGHTING_STOP)
			waiter_for(waits, sample)->is_stopped = true;
		else
			take_sighting(waits, sample, scene);
	} else if (event == waits->switches->index) {
		keep_stack(waits, waiter_for(waits, sample), sample, scene);
		want_more_if_lacking(waits, waiter_for(waits, sample), sample);
		if (waits->options->wall)
			waiter_for(waits, sample)->cause.lock = futex_at_switch(sample, scene);
	} else if (waits->options->selectors->items[event].woken_offset) {
		take_wake_up(waits, &waits->options->selectors->items[event], sample, scene);
	} else if (waits->options->wall && !event) {
		take_own_sample(waits, sample, scene);
	}
	TRY(error_take(&waits->error));
	return event < capture_plain_events(waits->options) ?
		       sink_sample(&waits->next, sample, scene) :
		       NULL;
}

static void keep_scenes(void *context, struct survivors *survivors)
{
	struct waits *waits = context;

	vector_foreach(each, &waits->threads.threads) {
		struct waiter *thread = (struct waiter *)*each;

		if (thread->chain.count)
			survivors_keep_scene(survivors, &thread->scene);
		vector_foreach(address, &thread->chain)
			language_frame_keep(*address, survivors->kept);
		vector_foreach(address, &thread->waker_chain)
			language_frame_keep(*address, survivors->kept);
	}
	sink_keep(&waits->next, survivors);
}

struct sink waits_sink(struct waits *waits)
{
	return (struct sink){ take_sample, take_record, waits, keep_scenes };
}

static const char *remedy_for(const struct waits *waits, enum stand_in kind)
{
	bool sees_switches = !waits->switches->attr.exclude_kernel;

	if (kind == DENIED)
		return geteuid() ? "That needs the right to debug the thread. Run as root" :
				   "That needs the right to debug the thread. In a container, add "
				   "--cap-add SYS_PTRACE";
	if (sees_switches)
		return kind == IN_KERNEL ?
			       "Leave out :u to sample the kernel" :
			       "Their switches were not sampled. Raise the rate with -F";
	if (!geteuid())
		return "The kernel was not sampled. In a container, "
		       "add "
		       "--cap-add PERFMON";
	return kind == IN_KERNEL ? "Run as root, and without :u, to sample the kernel" :
				   "Run as root, so that stacks are taken at the switch";
}

void waits_note(const struct waits *waits)
{
	for (enum stand_in kind = 0; kind < STAND_IN_COUNT; kind++)
		if (waits->stood_in[kind] * 100 > waits->total)
			notice(waits->options->sources->host.notices,
			       "Note: %.1f%% of the time is under %s. %s.",
			       100.0 * (double)waits->stood_in[kind] / (double)waits->total,
			       stand_in_names[kind], remedy_for(waits, kind));
}
