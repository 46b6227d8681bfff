#include "capture/live_stacks.h"

#include "base/clock.h"
#include "kernel/target.h"

#include <errno.h>

#define PAGE (4 * KIB)
#define FIRST_REACH (64 * KIB)
#define MAX_REACH (16 * MIB)
#define SHORTEST_PAUSE (3 * NS_PER_MS)
/* Reading and unwinding may take one part in so many of the time. */
#define COST_FACTOR 40
#define JURY_SIZE 16
/* How long callers that took turns are held against a thread. */
#define SUSPICION_TIME NS_PER_SECOND
/* Frames this close to the sampled one change all the time. */
#define CHANGING_BYTES (16 * KIB)

struct snapshot {
	u64 time;
	struct stack_memory memory;
	/* The thread's samples after it were all deep up to this time; 0 if the first was not. */
	u64 deep_until;
	bool closed; /* a shallow sample has followed */
	/* The last answer, since the next sample usually asks the same. */
	u64 question, answer;
};

struct watched_thread {
	VECTOR(struct snapshot) snapshots;
	u64 reach; /* how much to read beyond the copy */
	u64 snapshots_taken;
	u64 suspect_until;
};

struct live_stacks {
	clockid_t clock;
	struct pair_map by_id;
	VECTOR(struct watched_thread *) threads;
	struct pair_map next_times; /* by thread */
	struct unwound trial;
	bool denied;
};

struct live_stacks *live_stacks_new(clockid_t clock)
{
	struct live_stacks *live = NEW(struct live_stacks);

	live->clock = clock;
	return live;
}

static void free_snapshot(struct snapshot *snapshot)
{
	for (size_t i = 0; i < ARRAY_SIZE(snapshot->memory.regions); i++)
		free((void *)snapshot->memory.regions[i].bytes);
}

void live_stacks_forget(struct live_stacks *live, u64 time)
{
	vector_foreach(each, &live->threads) {
		struct watched_thread *thread = *each;
		size_t old = 0;

		while (old < thread->snapshots.count &&
		       thread->snapshots.items[old].time + EVIDENCE_WINDOW < time)
			free_snapshot(&thread->snapshots.items[old++]);
		vector_drop_front(&thread->snapshots, old);
	}
}

void live_stacks_free(struct live_stacks *live)
{
	if (!live)
		return;
	live_stacks_forget(live, ~0ULL);
	vector_foreach(thread, &live->threads) {
		vector_free(&(*thread)->snapshots);
		free(*thread);
	}
	vector_free(&live->threads);
	pair_map_free(&live->by_id);
	pair_map_free(&live->next_times);
	unwound_free(&live->trial);
	free(live);
}

bool live_stacks_were_denied(const struct live_stacks *live)
{
	return live->denied;
}

/* The read stops at the first page that is not mapped, which is the top of the stack or beyond it.
 */
static struct stack_region read_region(struct live_stacks *live, s32 tid, u64 start, u64 size)
{
	u8 *bytes = reallocate(NULL, size, 1);
	s64 got = process_read(tid, start, bytes, size);

	live->denied |= got < 0 && errno == EPERM;
	return (struct stack_region){ start, got > 0 ? (u64)got : 0, bytes };
}

static u64 copy_start(const struct sample *sample, const struct arch *arch)
{
	const struct sample_registers *registers = &sample->extra.user_registers;

	return registers->values[__builtin_popcountll(
		registers->mask & (BIT(arch->sample_bits[arch->stack_pointer]) - 1))];
}

static struct snapshot take_snapshot(struct live_stacks *live, const struct sample *sample,
				     const struct frame_state *last, u64 reach)
{
	u64 start = copy_start(sample, last->arch) & ~(PAGE - 1),
	    copied = sample->extra.stack_size + PAGE;
	u64 resume = last->values[last->arch->stack_pointer];
	bool elsewhere = resume - start > copied + MIB;
	struct snapshot snapshot = { .time = clock_ns(live->clock) };

	snapshot.memory.regions[0] = read_region(
		live, sample->tid, start, elsewhere ? copied : MAX(copied, resume - start) + reach);
	if (elsewhere)
		snapshot.memory.regions[1] = read_region(live, sample->tid, resume, reach);
	return snapshot;
}

/* Unwinds on from the sample's last frame, in the snapshot's memory, into live->trial. */
static void try_snapshot(struct live_stacks *live, struct unwinder *unwinder,
			 const struct space *space, const struct snapshot *snapshot)
{
	live->trial.addresses.count = live->trial.slots.count = 0;
	live->trial.state = unwinder->stack.state;
	unwind_further(unwinder, space, &snapshot->memory, &live->trial);
}

static bool filled_its_reach(const struct snapshot *snapshot, u64 reach)
{
	const struct stack_region *regions = snapshot->memory.regions;

	return regions[regions[1].bytes != NULL].size >= reach;
}

static void follow_thread(struct watched_thread *thread, u64 time, bool deep)
{
	vector_foreach(snapshot, &thread->snapshots) {
		if (snapshot->closed || snapshot->time > time)
			continue;
		snapshot->closed = !deep;
		snapshot->deep_until = deep ? time : snapshot->deep_until;
	}
}

void live_stacks_observe(struct live_stacks *live, struct unwinder *unwinder,
			 const struct sample *sample, const struct space *space)
{
	struct watched_thread *thread = pair_map_get(&live->by_id, (u32)sample->tid, 0).pointer;
	bool deep = unwinder->stack.end == UNWOUND_OUT_OF_STACK;

	if (thread)
		follow_thread(thread, sample->time, deep);
	if (!deep)
		return;

	u64 started = clock_now(), work_started;
	if (started < pair_map_get(&live->next_times, (u32)sample->tid, 0).number)
		return;
	if (!thread) {
		thread = NEW(struct watched_thread);
		thread->reach = FIRST_REACH;
		pair_map_set_pointer(&live->by_id, (u32)sample->tid, 0, thread);
		vector_add(&live->threads, thread);
	}
	for (;; thread->reach *= 2) {
		work_started = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		struct snapshot snapshot =
			take_snapshot(live, sample, &unwinder->stack.state, thread->reach);

		try_snapshot(live, unwinder, space, &snapshot);
		if (live->trial.end != UNWOUND_OUT_OF_STACK || thread->reach >= MAX_REACH ||
		    !filled_its_reach(&snapshot, thread->reach)) {
			vector_add(&thread->snapshots, snapshot);
			break;
		}
		free_snapshot(&snapshot);
	}

	/* The first jury has no history to go by, so it is filled whatever that costs. */
	u64 pause = ++thread->snapshots_taken < JURY_SIZE ?
			    0 :
			    (clock_ns(CLOCK_THREAD_CPUTIME_ID) - work_started) * COST_FACTOR;
	pair_map_set(&live->next_times, (u32)sample->tid, 0,
		     started + MIN(MAX(pause, SHORTEST_PAUSE), EVIDENCE_WINDOW / 4));
}

static bool has_slot(const struct snapshot *snapshot, const struct unwound *stack,
		     const struct return_slot *slot)
{
	u64 value;

	return stack_memory_read(&snapshot->memory, slot->place, stack->state.arch->word_size,
				 &value) &&
	       value == slot->value;
}

/* Beyond the last frame's start the copy may hold anything, such as another thread's stack. */
static bool has_outer_bytes(const struct snapshot *snapshot, const struct sample *sample,
			    const struct unwound *stack)
{
	const struct stack_region *region = snapshot->memory.regions;
	u64 start = copy_start(sample, stack->state.arch);
	u64 end = stack->slots.count ?
			  MIN(vector_last(&stack->slots)->place - start, sample->extra.stack_size) :
			  0;

	return end <= CHANGING_BYTES ||
	       (start + CHANGING_BYTES >= region->start &&
		start + end <= region->start + region->size &&
		!memcmp(region->bytes + (start + CHANGING_BYTES - region->start),
			sample->extra.stack + CHANGING_BYTES, end - CHANGING_BYTES));
}

static bool is_witness(const struct snapshot *snapshot, const struct sample *sample,
		       const struct unwound *stack)
{
	vector_foreach(slot, &stack->slots)
		if (!has_slot(snapshot, stack, slot))
			return false;
	return has_outer_bytes(snapshot, sample, stack);
}

/* A hash of the callers that the snapshot gives. */
static u64 testimony(struct live_stacks *live, struct unwinder *unwinder, const struct space *space,
		     struct snapshot *snapshot)
{
	const struct frame_state *state = &unwinder->stack.state;
	const struct arch *arch = state->arch;
	u64 facts[] = { state->values[arch->stack_pointer], state->values[arch->frame_pointer],
			state->values[arch->program_counter], KEY(space) };
	u64 question = hash_bytes(facts, sizeof(facts), 0);

	if (snapshot->question != question) {
		try_snapshot(live, unwinder, space, snapshot);
		snapshot->question = question;
		snapshot->answer =
			hash_bytes(live->trial.addresses.items ?: facts,
				   live->trial.addresses.count * sizeof(u64), live->trial.end);
	}
	return snapshot->answer;
}

struct juror {
	struct snapshot *snapshot;
	u64 answer;
};

/* The snapshots nearest to the sample in which the thread had the copy's outermost frame, in time
 * order. */
static size_t choose_jury(struct watched_thread *thread, const struct sample *sample,
			  const struct unwound *stack, struct juror *jury)
{
	bool in_deep_phase = false;
	size_t count = 0;

	vector_foreach(snapshot, &thread->snapshots)
		in_deep_phase |=
			snapshot->time <= sample->time && sample->time <= snapshot->deep_until;
	vector_foreach(snapshot, &thread->snapshots) {
		/* After such a phase, the thread has returned and a snapshot shows only what was
		 * left behind. */
		if ((in_deep_phase && !snapshot->deep_until) ||
		    snapshot->time + EVIDENCE_WINDOW < sample->time ||
		    snapshot->time > sample->time + EVIDENCE_WINDOW ||
		    !snapshot->memory.regions->size ||
		    (stack->slots.count && !has_slot(snapshot, stack, vector_last(&stack->slots))))
			continue;
		if (count == JURY_SIZE && jury[JURY_SIZE / 2].snapshot->time > sample->time)
			break;
		if (count == JURY_SIZE)
			memmove(jury, jury + 1, --count * sizeof(*jury));
		jury[count++].snapshot = snapshot;
	}
	return count;
}

/* The juror nearest to the sample if the jury leaves no doubt, else NULL. */
static const struct juror *verdict(struct watched_thread *thread, const struct juror *jury,
				   size_t count, u64 time)
{
	size_t changes = 0, after = 0;

	for (size_t i = 1; i < count; i++)
		changes += jury[i].answer != jury[i - 1].answer;
	while (after < count && jury[after].snapshot->time < time)
		after++;
	/* Among the many juries on callers that take turns, some look clean by chance. */
	if (changes > 2)
		thread->suspect_until = time + SUSPICION_TIME;
	if (time < thread->suspect_until && (changes || count < JURY_SIZE))
		return NULL;
	if (!changes)
		return jury;
	/* One change is a new phase of the program. More are callers that take turns. */
	return changes == 1 && after && after < count &&
			       jury[after - 1].answer == jury[after].answer ?
		       &jury[after] :
		       NULL;
}

/* With no return address in the copy to compare, the first new one must follow a call to the
 * sampled function. */
static bool calls_sampled_function(const struct space *space, const struct unwound *stack,
				   const struct unwound *callers)
{
	const struct mapping *callee = space_find(space, *vector_last(&stack->addresses));
	const struct mapping *caller = space_find(space, callers->addresses.items[0]);

	return callee && caller && callee->binary == caller->binary &&
	       binary_calls(callee->binary, stack->state.arch,
			    mapping_offset(caller, callers->addresses.items[0]) + 1,
			    mapping_offset(callee, *vector_last(&stack->addresses)));
}

void live_stacks_join(struct live_stacks *live, struct unwinder *unwinder,
		      const struct sample *sample, const struct space *space)
{
	struct watched_thread *thread = pair_map_get(&live->by_id, (u32)sample->tid, 0).pointer;
	struct unwound *stack = &unwinder->stack, *callers = &live->trial;
	struct juror jury[JURY_SIZE];
	size_t count = thread ? choose_jury(thread, sample, stack, jury) : 0;

	for (size_t i = 0; i < count; i++)
		jury[i].answer = testimony(live, unwinder, space, jury[i].snapshot);

	const struct juror *chosen = count ? verdict(thread, jury, count, sample->time) : NULL;
	for (const struct juror *juror = jury; chosen && juror < jury + count; juror++) {
		if (juror->answer != chosen->answer || !is_witness(juror->snapshot, sample, stack))
			continue;
		try_snapshot(live, unwinder, space, juror->snapshot);
		if (!callers->addresses.count ||
		    (!stack->slots.count && !calls_sampled_function(space, stack, callers)))
			return;
		size_t room = MAX_STACK_DEPTH - stack->addresses.count;
		for (size_t i = 0; i < MIN(callers->addresses.count, room); i++)
			vector_add(&stack->addresses, callers->addresses.items[i]);
		stack->end = callers->addresses.count <= room ? callers->end : UNWOUND_STUCK;
		return;
	}
}
