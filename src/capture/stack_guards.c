#include "capture/stack_guards.h"

#include "base/clock.h"
#include "base/text.h"
#include "binary/context_switching.h"
#include "capture/bpf/messages.h"
#include "kernel/target.h"
#include "kernel/watchpoint.h"

#include <errno.h>
#include <sys/stat.h>

#define MOST_THREADS 256
#define FIRST_READ (64 * KIB)
/* The copy, the two watched words, the callers, and the stack that a signal has interrupted. */
enum { REGION_COPY, REGION_RETURN, REGION_LINK, REGION_CALLERS, MOST_REGIONS = REGION_CALLERS + 2 };

#define IDLE_TIME NS_PER_SECOND
#define LEAST_PAUSE (NS_PER_MS / 2)
#define LONGEST_PAUSE (250 * NS_PER_MS)
/* A guard is given up after so many samples in a row have had no frame at its place. */
#define MOST_MISSES 3
#define WORTHWHILE_USES 3

/* The word under a return address is watched too: with frame pointers, it links the frames. */
struct guard {
	struct return_slot slot;
	struct watchpoint on_return, on_link;
	u64 ready; /* the time at which its copy was complete; 0 if there is no guard */
	u64 words[2];
	struct stack_region callers[MOST_REGIONS - REGION_CALLERS];
	u32 uses, misses;
	u64 seen_unchanged, seen_changed; /* when its callers were last read again; or 0 */
};

struct guarded_thread {
	s32 tid;
	/* Samples reach us late, so the guard before may still prove some. */
	struct guard current, earlier;
	u64 last_wanted, pause, next_try;
	bool lends_stack; /* another thread has run on it, or may */
};

struct stack_guards {
	const struct host *host;
	struct output reread;
	clockid_t clock;
	VECTOR(struct guarded_thread) threads;
	int refusal;
	bool clock_is_shifted;
};

struct stack_guards *stack_guards_new(const struct host *host, clockid_t clock)
{
	struct stack_guards *guards = NEW(struct stack_guards);

	guards->host = host;
	guards->clock = clock;
	guards->clock_is_shifted = host_clocks_are_shifted(host);
	return guards;
}

static void drop_guard(struct guard *guard)
{
	watchpoint_close(&guard->on_return);
	watchpoint_close(&guard->on_link);
	for (size_t i = 0; i < ARRAY_SIZE(guard->callers); i++)
		free((void *)guard->callers[i].bytes);
	*guard = (struct guard){ 0 };
}

static void drop_thread(struct stack_guards *guards, size_t index)
{
	struct guarded_thread *thread = vector_at(&guards->threads, index);

	drop_guard(&thread->current);
	drop_guard(&thread->earlier);
	*thread = guards->threads.items[--guards->threads.count];
}

void stack_guards_free(struct stack_guards *guards)
{
	if (!guards)
		return;
	while (guards->threads.count)
		drop_thread(guards, 0);
	vector_free(&guards->threads);
	output_free(&guards->reread);
	free(guards);
}

void stack_guards_forget_thread(struct stack_guards *guards, s32 tid)
{
	for (size_t i = guards->threads.count; i--;)
		if (guards->threads.items[i].tid == tid)
			drop_thread(guards, i);
}

void stack_guards_check(struct stack_guards *guards)
{
	u64 now = guards->threads.count ? clock_ns(guards->clock) : 0;

	for (size_t i = guards->threads.count; i--;) {
		struct guarded_thread *thread = &guards->threads.items[i];

		if (thread->last_wanted + IDLE_TIME < now) {
			drop_thread(guards, i);
		} else {
			watchpoint_ask(&thread->current.on_return, guards->clock);
			watchpoint_ask(&thread->current.on_link, guards->clock);
		}
	}
}

bool stack_guards_are_busy(const struct stack_guards *guards)
{
	vector_foreach(thread, &guards->threads)
		if (thread->pause < LONGEST_PAUSE)
			return true;
	return false;
}

int stack_guards_refusal(const struct stack_guards *guards)
{
	return guards->refusal;
}

static struct guarded_thread *thread_for(struct stack_guards *guards, s32 tid)
{
	vector_foreach(thread, &guards->threads)
		if (thread->tid == tid)
			return thread;
	if (guards->threads.count == MOST_THREADS)
		return NULL;
	vector_add(&guards->threads, (struct guarded_thread){ .tid = tid });
	return vector_last(&guards->threads);
}

static bool is_same_place(const struct return_slot *one, const struct return_slot *other)
{
	return one->place == other->place && one->frame_end == other->frame_end;
}

/* Only frames that a call has made are listed. The kernel makes a signal handler's, unseen. */
static bool has_frame(const struct unwound *stack, const struct guard *guard)
{
	vector_foreach(slot, &stack->slots)
		if (is_same_place(slot, &guard->slot))
			return true;
	return false;
}

/* Whether the sample's own copy, which has been unwound, leads to the guard's frame. If the return
 * address is just beyond the copy, it must not have become a signal handler's. */
static bool leads_to(const struct unwound *stack, const struct guard *guard, s32 tid)
{
	u8 word = stack->state.arch->word_size;
	u64 now;

	if (!is_same_place(&stack->wanted, &guard->slot))
		return has_frame(stack, guard);
	return process_read(tid, guard->slot.place, &now, word) != word ||
	       !memcmp(&now, (const u8 *)guard->words + word, word);
}

/* Whether it gives the whole of a stack that belongs to the thread. The watchpoint does not see
 * what other threads write, and a fiber may have run on one of those. Nor does it see a
 * coroutine being resumed by another caller. */
static bool unwind_with(const struct guard *guard, bool with_link, struct unwinder *unwinder,
			const struct sample *sample, const struct space *space)
{
	u64 word = unwinder->stack.state.arch->word_size;
	struct stack_region regions[MOST_REGIONS] = {
		[REGION_COPY] = unwinder->stack.copy,
		[REGION_RETURN] = { guard->slot.place, word, (const u8 *)guard->words + word },
		[REGION_LINK] = { guard->slot.place - word, with_link ? word : 0,
				  (const u8 *)guard->words },
	};

	memcpy(regions + REGION_CALLERS, guard->callers, sizeof(guard->callers));
	unwind_sample(unwinder, sample, space, &(struct stack_memory){ regions, MOST_REGIONS });
	return unwinder->stack.end == UNWOUND_WHOLE && !unwinder->stack.migrates &&
	       !unwinder->stack.resumed && has_frame(&unwinder->stack, guard);
}

static bool has_other_threads(const struct stack_guards *guards, s32 pid)
{
	AUTO_FREE char *path = format_text("%s/%d/task", guards->host->procfs, pid);
	struct stat status;

	/* Two links, and one for each thread. */
	return !stat(path, &status) && status.st_nlink > 3;
}

/* Another thread can run on this one's stack, through swapcontext, and leave the watchpoint quiet.
 * A later look at the callers does not rule that out: they may have changed and changed back. */
static bool may_lend_stack(const struct stack_guards *guards, s32 pid, const struct space *space)
{
	for (const struct mapping *each = space_next(space, 0); each;
	     each = space_next(space, each->end))
		if (each->executable && binary_switches_contexts(each->binary))
			return has_other_threads(guards, pid);
	return false;
}

static bool callers_have_changed(struct stack_guards *guards, const struct guard *guard,
				 const struct unwound *stack, s32 tid)
{
	u64 start = guard->slot.place, end = guard->callers->start + guard->callers->size;
	u8 word = stack->state.arch->word_size;
	const char *now = output_room(&guards->reread, end - start);
	s64 size = process_read(tid, start, (void *)now, end - start);

	vector_foreach(slot, &stack->slots)
		if (slot->place >= start && (s64)(slot->place - start + word) <= size &&
		    memcmp(now + (slot->place - start), &slot->value, word) != 0)
			return true;
	return false;
}

/* A program may also switch stacks with code of its own. So where there are several threads, the
 * callers must be the same after the sample too. */
static bool is_unchanged_after(struct stack_guards *guards, struct guard *guard,
			       const struct unwound *stack, const struct sample *sample)
{
	u64 now = clock_ns(guards->clock);

	if (sample->time < guard->seen_unchanged || guard->seen_changed)
		return sample->time < guard->seen_unchanged;
	if (has_other_threads(guards, sample->pid) &&
	    callers_have_changed(guards, guard, stack, sample->tid))
		guard->seen_changed = clock_ns(guards->clock);
	else
		guard->seen_unchanged = now;
	return !guard->seen_changed;
}

static bool prove(struct stack_guards *guards, struct guarded_thread *thread, struct guard *guard,
		  struct unwinder *unwinder, const struct sample *sample, const struct space *space)
{
	if (!guard->ready || sample->time <= guard->ready)
		return false;
	guard->misses = leads_to(&unwinder->stack, guard, sample->tid) ? 0 : guard->misses + 1;
	if (guard->misses || !watchpoint_was_quiet(&guard->on_return, guards->clock, sample->time))
		return false;
	/* The frame has outlasted its callers, so the thread has not made it itself. */
	thread->lends_stack |= guard->seen_changed && sample->time > guard->seen_changed;
	if (!unwind_with(guard, watchpoint_was_quiet(&guard->on_link, guards->clock, sample->time),
			 unwinder, sample, space)) {
		guard->misses = MOST_MISSES;
	} else if (is_unchanged_after(guards, guard, &unwinder->stack, sample)) {
		guard->uses++;
		return true;
	}
	unwind_sample(unwinder, sample, space, NULL);
	return false;
}

/* An outer frame lasts longer, but must still be in reach when the stack has grown a little. */
static struct return_slot choose_slot(const struct unwound *stack, const struct sample *sample)
{
	u64 reach = sample->event->attr.sample_stack_user / 4ULL * 3;

	vector_foreach(slot, &stack->slots)
		if (slot->place - stack->copy.start > reach)
			return *slot;
	return stack->wanted.place || !stack->slots.count ? stack->wanted :
							    *vector_last(&stack->slots);
}

/* Reads on until the region has the address, or starts a region there. False if it gets no more. */
static bool read_towards(struct stack_region *region, s32 tid, u64 address)
{
	u64 start = region->size ? region->start : address;
	size_t size = MIN(MAX(2 * (address - start), FIRST_READ), MOST_STACK);
	u8 *bytes = reallocate((void *)region->bytes, size, 1);
	s64 got =
		process_read(tid, start + region->size, bytes + region->size, size - region->size);

	*region = (struct stack_region){ start, region->size + (u64)MAX(got, 0), bytes };
	return got > 0;
}

/* The sample is from before the guard, so unwinding it only shows how much to read. */
static bool read_callers(struct guard *guard, struct unwinder *unwinder,
			 const struct sample *sample, const struct space *space)
{
	u64 word = unwinder->stack.state.arch->word_size, wanted = guard->slot.frame_end;
	struct stack_region *region = guard->callers;

	if (process_read(sample->tid, guard->slot.place - word, guard->words, 2 * word) < 0)
		return false;
	while (read_towards(region, sample->tid, wanted)) {
		if (unwind_with(guard, true, unwinder, sample, space))
			return true;
		wanted = unwinder->stack.wanted.place;
		if (unwinder->stack.end != UNWOUND_OUT_OF_STACK || !wanted)
			break;
		if (wanted - region->start >= MOST_STACK) {
			/* After a signal, the interrupted frames start at their stack pointer. */
			wanted = unwinder->stack.state
					 .values[unwinder->stack.state.arch->stack_pointer];
			if (++region == guard->callers + ARRAY_SIZE(guard->callers))
				break;
		}
	}
	errno = 0;
	return false;
}

static bool try_guard(struct stack_guards *guards, struct guard *guard, struct unwinder *unwinder,
		      const struct sample *sample, const struct space *space)
{
	u8 word = unwinder->stack.state.arch->word_size;

	errno = 0;
	if (guard->slot.place && !(guard->slot.place % word) &&
	    watchpoint_open(&guard->on_return, sample->tid, guard->slot.place, word)) {
		/* If there is no room for this one, it is never quiet. */
		watchpoint_open(&guard->on_link, sample->tid, guard->slot.place - word, word);
		if (read_callers(guard, unwinder, sample, space))
			guard->ready = clock_ns(guards->clock);
	}
	if (!guard->ready && errno && errno != ESRCH && errno != EFAULT)
		guards->refusal = errno;
	if (!guard->ready)
		drop_guard(guard);
	unwind_sample(unwinder, sample, space, NULL);
	return guard->ready;
}

/* The frame that the copy ends in may have saved a register that its callers need. Then only a
 * frame within the copy will do. */
static void set_guard(struct stack_guards *guards, struct guard *guard, struct unwinder *unwinder,
		      const struct sample *sample, const struct space *space)
{
	const struct unwound *stack = &unwinder->stack;
	struct return_slot chosen = guard->slot = choose_slot(stack, sample);

	if (try_guard(guards, guard, unwinder, sample, space) || !stack->slots.count ||
	    !is_same_place(&chosen, &stack->wanted))
		return;
	guard->slot = *vector_last(&stack->slots);
	try_guard(guards, guard, unwinder, sample, space);
}

/* Where frames come and go too fast for guards to be of use, they are set ever more rarely. */
static void replace_guard(struct stack_guards *guards, struct guarded_thread *thread,
			  struct unwinder *unwinder, const struct sample *sample,
			  const struct space *space)
{
	struct guard *guard = &thread->current;
	u64 now = clock_ns(guards->clock);

	if (now < thread->next_try)
		return;
	thread->pause = guard->uses >= WORTHWHILE_USES ?
				LEAST_PAUSE :
				MIN(MAX(2 * thread->pause, LEAST_PAUSE), LONGEST_PAUSE);
	thread->next_try = now + thread->pause;
	watchpoint_ask(&guard->on_return, guards->clock);
	watchpoint_ask(&guard->on_link, guards->clock);
	watchpoint_close(&guard->on_return);
	watchpoint_close(&guard->on_link);
	drop_guard(&thread->earlier);
	thread->earlier = *guard;
	*guard = (struct guard){ 0 };
	set_guard(guards, guard, unwinder, sample, space);
}

enum cut_cause stack_guards_finish(struct stack_guards *guards, struct unwinder *unwinder,
				   const struct sample *sample, const struct space *space)
{
	struct guarded_thread *thread = guards->clock_is_shifted || sample->tid <= 0 ?
						NULL :
						thread_for(guards, sample->tid);

	if (!thread)
		return CUT_BEYOND_COPY;
	thread->last_wanted = clock_ns(guards->clock);
	thread->lends_stack = thread->lends_stack || may_lend_stack(guards, sample->pid, space);
	if (!thread->lends_stack &&
	    !prove(guards, thread, &thread->current, unwinder, sample, space) &&
	    !prove(guards, thread, &thread->earlier, unwinder, sample, space) &&
	    (!thread->current.on_return.is_open || thread->current.misses >= MOST_MISSES))
		replace_guard(guards, thread, unwinder, sample, space);
	return thread->lends_stack ? CUT_LENT_STACK : CUT_BEYOND_COPY;
}
