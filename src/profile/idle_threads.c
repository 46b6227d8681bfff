#include "profile/idle_threads.h"

#include "base/text.h"

/* The parts of the longest thread's time: that one wait must last, and that the others must run
 * before a process's first thread counts as idle. Where nothing runs, its wait is the answer. */
#define LEAST_IDLE_PART 0.9
#define LEAST_BUSY_PART 0.1

struct thread {
	const struct context *context;
	u64 total, running, longest_wait;
	const struct tally *wait; /* a part of that one */
	bool is_idle;
};

struct census {
	VECTOR(struct thread) threads;
	struct pair_map numbers, waits;
};

static struct thread *thread_of(struct census *census, const struct context *context)
{
	u64 number = pair_map_get(&census->numbers, (u32)context->pid, (u32)context->tid).number;

	if (!number) {
		vector_add(&census->threads, (struct thread){ context });
		pair_map_set(&census->numbers, (u32)context->pid, (u32)context->tid,
			     number = census->threads.count);
	}
	return vector_at(&census->threads, number - 1);
}

/* A wait may be seen both at its switch and from outside, which differ in the kernel's frames. */
static u64 place_of(const struct profile *profile, const struct tally *tally)
{
	u64 place = 0;

	for (u32 i = 0; i < tally->depth; i++)
		if (profile->frames.items[tally->stack[i]].cpumode != PERF_RECORD_MISC_KERNEL)
			place = hash_pair(place, profile->frames.items[tally->stack[i]].function);
	return place;
}

static void add_tally(struct census *census, const struct profile *profile,
		      const struct tally *tally)
{
	struct thread *thread = thread_of(census, tally->context);

	thread->total += tally->period;
	thread->running += tally->context->detail.state == STATE_RUNNING ? tally->period : 0;
	if (tally->context->detail.state != STATE_BLOCKED)
		return;

	u64 place = place_of(profile, tally), tid = (u32)tally->context->tid,
	    wait = pair_map_get(&census->waits, tid, place).number + tally->period;
	if (wait)
		pair_map_set(&census->waits, tid, place, wait);
	thread->wait = wait >= thread->longest_wait ? tally : thread->wait;
	thread->longest_wait = MAX(thread->longest_wait, wait);
}

static bool counts(const struct profile *profile, const struct tally *tally)
{
	return !tally->context->excluded && event_is_wall(tally_event(profile, tally));
}

static bool passes_through(const struct profile *profile, const struct tally *tally,
			   const char *const *patterns)
{
	for (u32 i = 0; i < tally->depth; i++) {
		const struct frame *frame = &profile->frames.items[tally->stack[i]];

		if (frame->name && text_matches_any(patterns, frame->full_name ?: frame->name))
			return true;
	}
	return false;
}

/* A thread that waits for a lock may be the very fault. So may one that the program has started
 * during the recording, unless all that it awaits is another thread or process. */
static bool waits_for_work(const struct profile *profile, const struct tally *wait)
{
	static const char *const locks[] = { "*mutex_lock*", "*rwlock*", "*lock_wait*",
					     "*lock_contended*", NULL };
	static const char *const others[] = { "*futex*",     "*pthread_cond_*wait*",
					      "*sem_*wait*", "*pthread_*join*",
					      "*wait4*",     "*waitid*",
					      "*sig*wait*",  "*sigsuspend*",
					      NULL };

	return !passes_through(profile, wait, locks) &&
	       (!tally_event(profile, wait)->attr.enable_on_exec ||
		passes_through(profile, wait, others));
}

static int compare_threads(const void *left, const void *right)
{
	return COMPARE((*(const struct context *const *)left)->tid,
		       (*(const struct context *const *)right)->tid);
}

/* False if there is none, or nothing else. */
static bool find_idle(struct census *census, struct profile *profile)
{
	AUTO_VECTOR(const struct context *) idle = { 0 };
	u64 longest = 0, running = 0;

	vector_foreach(thread, &census->threads) {
		longest = MAX(longest, thread->total);
		running += thread->running;
	}
	vector_foreach(thread, &census->threads) {
		thread->is_idle =
			!thread->running && thread->wait && waits_for_work(profile, thread->wait) &&
			(double)thread->longest_wait >= LEAST_IDLE_PART * (double)longest &&
			(thread->context->tid != thread->context->pid ||
			 (double)running >= LEAST_BUSY_PART * (double)longest);
		if (thread->is_idle)
			vector_add(&idle, thread->context);
	}
	if (idle.count == census->threads.count)
		return false;
	vector_sort(&idle, compare_threads);
	vector_foreach(context, &idle)
		vector_add(&profile->unshaped.idle_names, (*context)->last_comm);
	return idle.count;
}

static void fold(struct census *census, struct profile *profile)
{
	struct arena *arena = &profile->unshaped.arena;
	const char *command = intern_text(&profile->pool, IDLE_COMMAND);
	u32 frame = (u32)profile->frames.count, *stack = arena_copy(arena, &frame, sizeof(frame));

	vector_add(&profile->frames,
		   (struct frame){ .name = intern_text(&profile->pool, IDLE_FRAME_NAME),
				   .line = intern_text(&profile->pool, IDLE_FRAME_NAME),
				   .file = intern_text(&profile->pool, ""),
				   .function = profile->function_count++,
				   .cpumode = PERF_RECORD_MISC_USER });
	vector_foreach(tally, &profile->tallies) {
		if (!counts(profile, tally) || !thread_of(census, tally->context)->is_idle)
			continue;
		struct context *context = arena_copy(arena, tally->context, sizeof(*context));

		context->comm = context->last_comm = context->process_comm = command;
		context->pid = context->tid = 0;
		tally->context = context;
		tally->stack = stack;
		tally->depth = 1;
		tally->self = frame;
		tally->cpumode = PERF_RECORD_MISC_USER;
	}
}

void profile_fold_idle_threads(struct profile *profile)
{
	struct census census = { 0 };

	/* What a filter has taken away may be the very samples in which a thread ran. */
	if (!header_is_wall(&profile->header) || profile->options.filter->states.count ||
	    filter_looks_at_code(profile->options.filter))
		return;
	for (size_t i = 0; i < profile->tallies.count; i++)
		if (counts(profile, &profile->unshaped.tallies[i]))
			add_tally(&census, profile, &profile->unshaped.tallies[i]);
	if (find_idle(&census, profile))
		fold(&census, profile);
	vector_free(&census.threads);
	pair_map_free(&census.numbers);
	pair_map_free(&census.waits);
}
