#include "capture/waits.h"

#include "base/clock.h"

#include <unistd.h>

/* Waits that differ by less than a factor of two are of one class. Longer ones are all looked at.
 */
#define CLASSES 22
#define LONG_WAIT (1ULL << (CLASSES - 1))
#define LEAST_PIECE (50 * NS_PER_MS)
#define LONGEST_DEBT NS_PER_SECOND
#define STAND_IN_START 0xffffffffffffe000ULL
#define STAND_IN_SIZE 16

enum stand_in { UNSEEN, TOO_SHORT, DENIED, IN_KERNEL, STAND_IN_COUNT };

static const char *const stand_in_names[STAND_IN_COUNT] = {
	[UNSEEN] = "[stack not seen]",
	[TOO_SHORT] = "[wait too short to see]",
	[DENIED] = "[stack not readable]",
	[IN_KERNEL] = "[kernel, not sampled]",
};

struct waiter {
	s32 pid, tid, cpu;
	enum thread_state state;
	u64 began; /* this state; 0 while it is not known */
	u64 counted; /* up to this time */
	u64_vector chain; /* of this wait, or empty */
	size_t user_part; /* where that starts in it */
	u8 cut_cause;
	struct scene scene;
	bool denied, has_had_stack;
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
	struct pair_map by_id;
	VECTOR(struct waiter *) threads;
	struct output record;
	bool counts, counts_kernel, whole_system;
	bool knows_scheduler;
	u64 scheduler_start, scheduler_end;
	u64 total, stood_in[STAND_IN_COUNT];
	struct error *error;
};

struct waits *waits_new(const struct capture_options *options, const struct target *target,
			const struct header *unwound, const struct header *stored,
			struct blocked_stacks *blocked, struct sink next)
{
	struct waits *waits = NEW(struct waits);
	const struct event *event = *vector_at(&stored->events, stored->events.count - 1);

	*waits = (struct waits){ options,
				 unwound,
				 stored,
				 event,
				 *vector_at(&unwound->events, unwound->events.count - 2),
				 *vector_at(&unwound->events, unwound->events.count - 1),
				 next,
				 blocked,
				 .counts_kernel = options->wall && event->attr.exclude_kernel,
				 .whole_system = target->whole_cpus };
	return waits;
}

static void free_waiter(struct waiter *thread)
{
	vector_free(&thread->chain);
	free(thread);
}

void waits_free(struct waits *waits)
{
	if (!waits)
		return;
	vector_free_all(&waits->threads, free_waiter);
	pair_map_free(&waits->by_id);
	output_free(&waits->record);
	free(waits);
}

static u64 stand_in_address(enum stand_in kind)
{
	return STAND_IN_START + (u64)kind * STAND_IN_SIZE;
}

void waits_name_frames(const struct header *stored, struct output *records)
{
	for (enum stand_in kind = 0; kind < STAND_IN_COUNT; kind++) {
		size_t start = record_begin(records, PERF_RECORD_KSYMBOL, 0);
		u16 type_and_flags[] = { PERF_RECORD_KSYMBOL_TYPE_OOL, 0 };

		output_u64(records, stand_in_address(kind));
		output_u32(records, STAND_IN_SIZE);
		output_bytes(records, type_and_flags, sizeof(type_and_flags));
		record_add_text(records, stand_in_names[kind]);
		sample_id_add(records, stored->events.items[0], 0, 0, 0);
		record_end(records, start);
	}
}

/* A length of time that ends at `end`. The chain starts with the marker of its level. */
struct span {
	enum thread_state state;
	u64 end, length;
};

static void emit(struct waits *waits, const struct waiter *thread, struct span span,
		 const u64 *chain, size_t depth, const struct scene *scene)
{
	struct output *out = &waits->record;
	u16 level = chain[0] == (u64)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER :
							 PERF_RECORD_MISC_KERNEL;
	struct sample sample;

	if (!span.length || waits->error)
		return;
	out->length = 0;
	record_begin(out, PERF_RECORD_SAMPLE, level | state_misc(span.state));
	output_u64(out, waits->event->ids.count ? waits->event->ids.items[0] : 0);
	output_u64(out, chain[1]);
	output_u32(out, (u32)thread->pid);
	output_u32(out, (u32)thread->tid);
	output_u64(out, span.end);
	if (waits->event->attr.sample_type & PERF_SAMPLE_CPU)
		output_u64(out, (u32)MAX(thread->cpu, 0));
	output_u64(out, span.length);
	output_u64(out, depth);
	output_bytes(out, chain, depth * sizeof(u64));
	record_end(out, 0);
	waits->total += span.length;
	if (sample_parse(waits->stored, (const void *)out->data, &sample))
		return;
	sample.cut_cause = thread->cut_cause;
	waits->error = sink_sample(&waits->next, &sample, scene);
}

static void emit_stand_in(struct waits *waits, const struct waiter *thread, struct span span,
			  enum stand_in kind)
{
	/* The kernel's own threads have no stack to show, and would bury the rest. */
	if (waits->whole_system && !thread->has_had_stack && !thread->denied)
		return;
	waits->stood_in[kind] += span.length;
	emit(waits, thread, span, (u64[]){ (u64)PERF_CONTEXT_KERNEL, stand_in_address(kind) }, 2,
	     &(struct scene){ 0 });
}

static void write_off_debts(struct waits *waits, struct waiter *thread, u64 time)
{
	for (enum thread_state state = STATE_BLOCKED; state <= STATE_WAITING; state++) {
		struct span span = { state, time };

		for (size_t i = 0; i < CLASSES; i++)
			span.length += thread->debts[state - STATE_BLOCKED][i];
		emit_stand_in(waits, thread, span,
			      thread->denied && state == STATE_BLOCKED ? DENIED : TOO_SHORT);
	}
	memset(thread->debts, 0, sizeof(thread->debts));
	thread->in_debt_since = 0;
}

/* Timer samples that fall in the kernel are withheld from an ordinary user, and leave a gap. */
static void count_running(struct waits *waits, struct waiter *thread, struct span span)
{
	const struct perf_event_attr *attr = &waits->event->attr;
	s64 period = (s64)(attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period);

	thread->unsampled += (s64)span.length;
	if (!waits->counts_kernel || thread->unsampled < 3 * period)
		return;
	span.length = (u64)(thread->unsampled - period);
	thread->unsampled = period;
	emit_stand_in(waits, thread, span, IN_KERNEL);
}

/* Counts the thread's time up to now. A short wait that has a stack also stands for the earlier
 * ones of its class that had none. */
static void count_until(struct waits *waits, struct waiter *thread, u64 time)
{
	struct span span = { thread->state, time, time - MIN(time, thread->counted) };

	thread->counted = MAX(time, thread->counted);
	if (!waits->counts || !thread->began || !span.length ||
	    (span.state == STATE_WAITING && !waits->options->wall))
		return;
	if (span.state == STATE_RUNNING) {
		count_running(waits, thread, span);
		return;
	}

	/* The timer runs on through a switch, so samples may stand for a part of the wait already.
	 */
	thread->unsampled += (s64)span.length;
	span.length = (u64)MAX(MIN(thread->unsampled, (s64)span.length), 0);
	thread->unsampled -= (s64)span.length;

	u64 whole = time - thread->began;
	u64 *debt = whole < LONG_WAIT ? &thread->debts[span.state - STATE_BLOCKED]
						      [63 - __builtin_clzll(whole | 1)] :
					NULL;
	if (thread->chain.count) {
		/* How the kernel came to preempt a thread is of no interest. */
		size_t first = span.state == STATE_BLOCKED ? 0 : thread->user_part;

		span.length += debt ? *debt : 0;
		emit(waits, thread, span, thread->chain.items + first, thread->chain.count - first,
		     &thread->scene);
	} else if (!debt) {
		emit_stand_in(waits, thread, span,
			      thread->denied && span.state == STATE_BLOCKED ? DENIED : UNSEEN);
	}
	if (debt) {
		*debt = thread->chain.count ? 0 : *debt + span.length;
		thread->in_debt_since = thread->in_debt_since ?: time;
	}
}

static void change_state(struct waits *waits, struct waiter *thread, enum thread_state state,
			 u64 time)
{
	/* If a record was lost, the wait may have ended long ago. */
	if (state == STATE_RUNNING || thread->state == STATE_RUNNING)
		count_until(waits, thread, time);
	if (state == STATE_RUNNING)
		thread->chain.count = 0;
	thread->state = state;
	thread->began = thread->counted = time;
}

static struct waiter *waiter_for(struct waits *waits, const struct sample *sample)
{
	struct waiter *thread = pair_map_get(&waits->by_id, (u32)sample->tid, 0).pointer;

	if (!thread) {
		thread = NEW(struct waiter);
		pair_map_set_pointer(&waits->by_id, (u32)sample->tid, 0, thread);
		vector_add(&waits->threads, thread);
	}
	thread->pid = sample->pid;
	thread->tid = sample->tid;
	thread->cpu = sample->cpu < 0 ? thread->cpu : sample->cpu;
	return thread;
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
	u64 user = 0, first = 1;

	thread->chain.count = 0;
	thread->scene = *scene;
	while (user < sample->chain_length && sample->chain[user] != (u64)PERF_CONTEXT_USER)
		user++;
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
	thread->denied = false;
	thread->has_had_stack = true;
}

/* Long waits are written in pieces, so that the file has them even if they never end. */
static void take_time(struct waits *waits, enum sighting kind, u64 time)
{
	vector_foreach(each, &waits->threads) {
		struct waiter *thread = *each;

		if (kind != SIGHTING_TICK || thread->counted + LEAST_PIECE <= time)
			count_until(waits, thread, time);
		if (thread->in_debt_since &&
		    (kind == SIGHTING_END || thread->in_debt_since + LONGEST_DEBT <= time))
			write_off_debts(waits, thread, time);
	}
	waits->counts = kind == SIGHTING_START || (waits->counts && kind == SIGHTING_TICK);
}

static void want_more_if_cut(struct waits *waits, const struct sample *sample)
{
	if (sample->cut_cause == CUT_BEYOND_COPY || sample->cut_cause == CUT_BEYOND_REACH)
		blocked_stacks_want_more(waits->blocked, sample->tid);
}

/* A stack holds only if the thread was in one and the same wait all the time that it was read. */
static void take_sighting(struct waits *waits, const struct sample *sample,
			  const struct scene *scene)
{
	struct waiter *thread = waiter_for(waits, sample);

	if (!thread->began && !thread->counted)
		change_state(waits, thread, STATE_BLOCKED, sample->period);
	if (sample->address == SIGHTING_DENIED) {
		thread->denied = true;
	} else if (thread->state == STATE_BLOCKED && thread->began <= sample->period &&
		   (!thread->chain.count || thread->cut_cause)) {
		keep_stack(waits, thread, sample, scene);
		want_more_if_cut(waits, sample);
	}
}

static void take_own_sample(struct waits *waits, const struct sample *sample)
{
	struct waiter *thread = waiter_for(waits, sample);

	if (!thread->began && !thread->counted)
		change_state(waits, thread, STATE_RUNNING, sample->time);
	else
		thread->unsampled -= (s64)sample->period;
	waits->total += sample->period;
}

static void take_task(struct waits *waits, const struct task_record *task)
{
	u64 time = record_time(waits->unwound, &task->header);
	struct sample id = { .pid = task->pid, .tid = task->tid, .cpu = -1 };

	if (!time)
		return;

	struct waiter *thread = waiter_for(waits, &id);
	if (task->header.type == PERF_RECORD_EXIT) {
		change_state(waits, thread, STATE_RUNNING, time);
		write_off_debts(waits, thread, time);
		vector_free(&thread->chain);
		/* With -a its last switch is still to come, and that is no wait. */
		*thread = (struct waiter){ .counted = UINT64_MAX };
	} else {
		*thread = (struct waiter){ id.pid, id.tid, .chain = thread->chain };
	}
}

static struct error *take_error(struct waits *waits)
{
	struct error *error = waits->error;

	waits->error = NULL;
	return error;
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
		if (thread && thread->counted != UINT64_MAX)
			change_state(waits, thread, record_state(record), id.time);
	} else if (record->type == PERF_RECORD_EXIT || record->type == PERF_RECORD_FORK) {
		take_task(waits, (const void *)record);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		sample_id_parse(waits->unwound, record, &id);
		change_state(waits, waiter_for(waits, &id), STATE_RUNNING, id.time);
	}
	TRY(take_error(waits));
	return passes ? sink_record(&waits->next, record, offset) : NULL;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct waits *waits = context;
	u32 event = sample->event->index;

	if (event == waits->sightings->index) {
		if (sample->address >= SIGHTING_START)
			take_time(waits, (enum sighting)sample->address, sample->time);
		else
			take_sighting(waits, sample, scene);
	} else if (event == waits->switches->index) {
		keep_stack(waits, waiter_for(waits, sample), sample, scene);
		want_more_if_cut(waits, sample);
	} else if (waits->options->wall) {
		take_own_sample(waits, sample);
	}
	TRY(take_error(waits));
	return event < waits->switches->index ? sink_sample(&waits->next, sample, scene) : NULL;
}

struct sink waits_sink(struct waits *waits)
{
	return (struct sink){ take_sample, take_record, waits };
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
