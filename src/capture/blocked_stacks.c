#include "capture/blocked_stacks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/plan.h"
#include "capture/probe_runner.h"
#include "replay/survivors.h"

#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No id of the kernel's comes near it. */
#define BLOCKED_STACKS_ID (BIT(62) + 1)
/* What is read of a stack at first, and fits in a sample. More goes through a mirror. */
#define COPY_SIZE (60 * KIB)
#define LARGEST_READ (MOST_STACK - MIRROR_PAGE)
#define READ_GROWTH 4
#define TICK_INTERVAL (200 * NS_PER_MS)
/* This bounds our cost, however many threads block. */
#define MOST_READ_IN_ROUND (16 * COPY_SIZE)
/* Where the kernel samples the switches, those samples stand for the shorter waits. */
#define PATIENCE NS_PER_MS
/* The pipeline asks for more of a stack within this time. */
#define IDLE_TIME (3 * NS_PER_SECOND)

/* Their places among USER_REGISTERS, which up to there are their bits too. */
#if defined(__aarch64__)
enum { FRAME_POINTER = 29, STACK_POINTER = 31, PROGRAM_COUNTER };
#else
enum { FRAME_POINTER = 6, STACK_POINTER, PROGRAM_COUNTER };
#endif

/* The rings are not in order among themselves, so each time is the latest of its kind. */
struct watched {
	s32 pid, tid;
	u64 blocked, ran, seen;
	size_t read_size;
	bool listed;
};

struct wish {
	s32 tid;
	bool for_more;
};

struct blocked_stacks {
	const struct host *host;
	const struct header *live;
	const struct event *switches;
	struct pair_map by_id;
	u64 next_sweep;
	VECTOR(struct watched *) suspects;
	u64 next_tick; /* 0 before the start */
	const struct bpf_stacks *bpf;
	struct probe_runner *runner; /* or NULL */
	pthread_mutex_t mutex; /* for the next one */
	VECTOR(struct wish) wishes;
	struct output copy; /* from the start of the stack pointer's page */
};

static u64 known_registers(bool has_bpf)
{
	return has_bpf ? USER_REGISTERS : BIT(STACK_POINTER) | BIT(PROGRAM_COUNTER);
}

void blocked_stacks_describe(struct header *header, bool unwound, bool has_bpf)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN |
			       (unwound ? 0 : PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER),
		.sample_regs_user = unwound ? 0 : known_registers(has_bpf),
		.sample_stack_user = COPY_SIZE,
		.sample_id_all = 1,
	};

	header_add_id(header, header_add_event(header, &attr, NULL), BLOCKED_STACKS_ID);
}

struct blocked_stacks *blocked_stacks_new(const struct host *host, const struct header *live,
					  const struct bpf_stacks *bpf,
					  struct probe_settings *probes)
{
	struct blocked_stacks *blocked = NEW(struct blocked_stacks);

	blocked->host = host;
	blocked->live = live;
	blocked->bpf = bpf;
	blocked->runner = probes ? probe_runner_new(probes) : NULL;
	blocked->switches = *vector_at(&live->events, live->events.count - 2);
	return blocked;
}

void blocked_stacks_free(struct blocked_stacks *blocked)
{
	if (!blocked)
		return;
	pair_map_foreach(slot, &blocked->by_id)
		free(slot->value.pointer);
	pair_map_free(&blocked->by_id);
	vector_free(&blocked->suspects);
	vector_free(&blocked->wishes);
	output_free(&blocked->copy);
	probe_runner_free(blocked->runner);
	free(blocked);
}

static u64 now(const struct blocked_stacks *blocked)
{
	return clock_ns(blocked->switches->attr.clockid);
}

struct sight {
	enum sighting kind;
	u64 began, size;
	struct sleeper thread;
	u64 futex;
};

static void add_kernel_frames(const struct blocked_stacks *blocked, const struct sleeper *thread,
			      struct output *out)
{
	u64 count = blocked->switches->attr.exclude_callchain_kernel ? 0 : thread->frame_count;

	output_u64(out, count + !!count);
	if (count)
		output_u64(out, (u64)PERF_CONTEXT_KERNEL);
	output_bytes(out, thread->frames, count * sizeof(u64));
}

static bool is_32_bit(const struct blocked_stacks *blocked, s32 tid, const u64 *registers)
{
	if ((registers[STACK_POINTER] | registers[PROGRAM_COUNTER]) >> 32)
		return false;

	AUTO_FREE char *path = format_text("%s/%d/exe", blocked->host->procfs, tid);
	AUTO_CLOSE int fd = file_open_regular(path);
	u8 class = 0;

	return fd >= 0 && pread(fd, &class, 1, EI_CLASS) == 1 && class == ELFCLASS32;
}

static void add_registers(const struct blocked_stacks *blocked, s32 tid, const u64 *registers,
			  struct output *out)
{
	output_u64(out, is_32_bit(blocked, tid, registers) ? PERF_SAMPLE_REGS_ABI_32 :
							     PERF_SAMPLE_REGS_ABI_64);
	output_bytes(out, blocked->bpf ? registers : registers + STACK_POINTER,
		     (size_t)__builtin_popcountll(known_registers(blocked->bpf)) * sizeof(u64));
}

/* The sighting ends when the probe has read too, and the probe's messages must have that time. */
static u64 run_probe(const struct blocked_stacks *blocked, const struct watched *thread,
		     const struct sleeper *sleeper, struct output *out)
{
	const u64 *registers = sleeper->registers;
	size_t start = out->length;

	if (!blocked->runner ||
	    !probe_runner_run(
		    blocked->runner,
		    &(struct probed_thread){ thread->pid, thread->tid, registers[PROGRAM_COUNTER],
					     registers[STACK_POINTER], registers[FRAME_POINTER],
					     sleeper->thread_pointer },
		    (struct mirror_record){ .tid = thread->tid }, out))
		return now(blocked);

	struct block messages = { (const u8 *)out->data + start, out->length - start };
	u64 time = now(blocked);
	block_foreach(message, &messages)
		((struct mirror_record *)message)->time = time;
	return time;
}

/* Up to its chain. */
static size_t begin_sighting(const struct watched *thread, const struct sight *sight, u64 time,
			     struct output *out)
{
	size_t start = record_begin(out, PERF_RECORD_SAMPLE,
				    sight->size ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL);

	output_u64(out, BLOCKED_STACKS_ID);
	output_u64(out, sight->thread.registers[PROGRAM_COUNTER]);
	output_u32(out, (u32)thread->pid);
	output_u32(out, (u32)thread->tid);
	output_u64(out, time);
	output_u64(out, sight->futex << SIGHTING_BITS | sight->kind);
	output_u64(out, sight->began);
	return start;
}

void blocked_stacks_tell_stop(s32 pid, s32 tid, u64 time, struct output *records)
{
	size_t start = begin_sighting(&(struct watched){ pid, tid },
				      &(struct sight){ SIGHTING_STOP }, time, records);

	/* No chain, no registers, no stack. */
	output_repeat(records, 0, 3 * sizeof(u64));
	record_end(records, start);
}

static void add_sighting(const struct blocked_stacks *blocked, const struct watched *thread,
			 const struct sight *sight, struct output *out)
{
	const u64 *registers = sight->thread.registers;
	u64 time = sight->size ? run_probe(blocked, thread, &sight->thread, out) : now(blocked);
	u64 size = sight->size > COPY_SIZE ? sizeof(u64) : sight->size;
	const char *stack =
		size ? blocked->copy.data + registers[STACK_POINTER] % MIRROR_PAGE : NULL;

	if (size < sight->size)
		mirror_send(out, (struct mirror_record){ .time = time, .tid = thread->tid },
			    (struct stack_region){ registers[STACK_POINTER], sight->size,
						   (const u8 *)stack });

	size_t start = begin_sighting(thread, sight, time, out);
	add_kernel_frames(blocked, &sight->thread, out);
	if (size) {
		add_registers(blocked, thread->tid, registers, out);
		output_u64(out, size);
		output_bytes(out, stack, size);
	} else {
		output_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
	}
	output_u64(out, size);
	record_end(out, start);
}

static void tell_time(struct blocked_stacks *blocked, enum sighting kind, struct output *records)
{
	add_sighting(blocked, &(struct watched){ 0 }, &(struct sight){ kind }, records);
	blocked->next_tick = now(blocked) + TICK_INTERVAL;
}

static bool is_asleep(const struct blocked_stacks *blocked, const struct watched *thread)
{
	AUTO_FREE char *line = file_read_value("%s/%d/task/%d/stat", blocked->host->procfs,
					       thread->pid, thread->tid);
	const char *name_end = line ? strrchr(line, ')') : NULL;

	return name_end && name_end[1] && !strchr("RZX", name_end[2]);
}

/* False if the thread runs or has gone; then errno may tell that we are not allowed to see it. The
 * line in procfs is "running", or else a system call with its arguments, and the two registers. */
static bool read_registers(const struct blocked_stacks *blocked, const struct watched *thread,
			   struct sight *sight)
{
	struct sleeper *sleeper = &sight->thread;
	AUTO_FREE char *line = file_read_value("%s/%d/task/%d/syscall", blocked->host->procfs,
					       thread->pid, thread->tid);
	char *last = line ? strrchr(line, ' ') : NULL;
	const char *before = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
	int refusal = line ? 0 : errno;

	errno = 0;
	u64 pointer = before ? strtoull(before, NULL, 16) : 0,
	    counter = before ? strtoull(last, NULL, 16) : 0;
	bool found = before;
	char *arguments;

	if (found && strtol(line, &arguments, 10) == SYS_futex && pointer >> 32)
		sight->futex = strtoull(arguments, NULL, 16);

	/* In a namespace, an old kernel's BPF may give another thread of the same number. */
	if (found && blocked->bpf)
		found = bpf_stacks_read_sleeper(blocked->bpf, thread->tid, sleeper) &&
			sleeper->registers[STACK_POINTER] == pointer &&
			sleeper->registers[PROGRAM_COUNTER] == counter;
	sleeper->registers[STACK_POINTER] = pointer;
	sleeper->registers[PROGRAM_COUNTER] = counter;
	errno = refusal ?: errno == EMFILE || errno == ENFILE ? errno : 0;
	return found;
}

static void read_stack(struct blocked_stacks *blocked, struct watched *thread,
		       struct output *records, struct fd_budget *budget)
{
	struct sight sight = { SIGHTING_STACK, thread->seen = now(blocked) };
	char *pages = output_room(&blocked->copy, thread->read_size + 2 * MIRROR_PAGE);
	s64 size = -1;

	if (read_registers(blocked, thread, &sight)) {
		u64 pointer = sight.thread.registers[STACK_POINTER],
		    skipped = pointer % MIRROR_PAGE;

		size = process_read(thread->tid, pointer, pages + skipped,
				    thread->read_size - skipped);
	} else {
		fd_budget_check(budget, -1);
	}
	if (size >= (s64)sizeof(u64))
		sight.size = (u64)size & ~7ULL;
	else if ((errno == EPERM || errno == EACCES) && is_asleep(blocked, thread))
		sight = (struct sight){ SIGHTING_DENIED, sight.began };
	else
		return;
	add_sighting(blocked, thread, &sight, records);
}

static struct watched *thread_for(struct blocked_stacks *blocked, s32 pid, s32 tid)
{
	struct watched *thread = pair_map_get(&blocked->by_id, (u32)tid, 0).pointer;

	if (!thread) {
		thread = NEW(struct watched);
		thread->read_size = COPY_SIZE;
		pair_map_set_pointer(&blocked->by_id, (u32)tid, 0, thread);
	}
	thread->pid = pid;
	thread->tid = tid;
	return thread;
}

static void suspect(struct blocked_stacks *blocked, struct watched *thread, u64 time)
{
	thread->blocked = MAX(thread->blocked, time);
	if (!thread->listed)
		vector_add(&blocked->suspects, thread);
	thread->listed = true;
}

void blocked_stacks_start(struct blocked_stacks *blocked, const struct target *target,
			  struct output *records)
{
	tell_time(blocked, SIGHTING_START, records);
	vector_foreach(thread, &target->threads)
		if (target->attached)
			suspect(blocked, thread_for(blocked, thread->pid, thread->tid), 1);
}

static void follow(struct blocked_stacks *blocked, const struct record *record)
{
	struct sample sample;

	if (record_is_switch(record))
		sample_id_parse(blocked->live, record, &sample);
	else if (record->type != PERF_RECORD_SAMPLE ||
		 sample_parse(blocked->live, record, &sample) || sample.event != blocked->switches)
		return;
	if (sample.tid <= 0)
		return;

	struct watched *thread = thread_for(blocked, sample.pid, sample.tid);
	if (record->type == PERF_RECORD_SAMPLE)
		thread->seen = MAX(thread->seen, sample.time);
	else if (record_state(record) == STATE_RUNNING)
		thread->ran = MAX(thread->ran, sample.time);
	else if (record_state(record) == STATE_BLOCKED)
		suspect(blocked, thread, sample.time);
}

void blocked_stacks_see(struct blocked_stacks *blocked, const struct output *records)
{
	struct block block = { (const u8 *)records->data, records->length };

	block_foreach(record, &block)
		follow(blocked, record);
}

void blocked_stacks_read_again(struct blocked_stacks *blocked, s32 tid, bool wants_more)
{
	LOCK(&blocked->mutex);
	vector_add(&blocked->wishes, (struct wish){ tid, wants_more });
}

/* If such a thread is still in the same wait, it is read again. */
static void take_wishes(struct blocked_stacks *blocked)
{
	LOCK(&blocked->mutex);
	vector_foreach(wish, &blocked->wishes) {
		struct watched *thread = pair_map_get(&blocked->by_id, (u32)wish->tid, 0).pointer;

		if (!thread || (wish->for_more && thread->read_size == LARGEST_READ))
			continue;
		if (wish->for_more)
			thread->read_size = MIN(thread->read_size * READ_GROWTH, LARGEST_READ);
		thread->seen = 0;
		suspect(blocked, thread, 0);
	}
	blocked->wishes.count = 0;
}

/* A thread's next switch tells us all that we need, except that its stack is deep. */
static void forget_idle_threads(struct blocked_stacks *blocked, u64 time)
{
	SCOPED(pair_map_free) struct pair_map old = blocked->by_id;

	blocked->by_id = (struct pair_map){ 0 };
	blocked->next_sweep = time + IDLE_TIME;
	pair_map_foreach(slot, &old) {
		struct watched *thread = slot->value.pointer;
		u64 latest = MAX(thread->blocked, thread->ran);

		if (thread->listed || MAX(latest, thread->seen) + IDLE_TIME > time ||
		    (thread->read_size > COPY_SIZE && !thread_is_gone(thread->pid, thread->tid)))
			pair_map_set_pointer(&blocked->by_id, slot->first, 0, thread);
		else
			free(thread);
	}
}

void blocked_stacks_look(struct blocked_stacks *blocked, struct output *records,
			 struct fd_budget *budget)
{
	u64 time = now(blocked), patience = blocked->switches->attr.exclude_kernel ? 0 : PATIENCE;
	size_t kept = 0, read = 0;

	blocked_stacks_see(blocked, records);
	if (time >= blocked->next_sweep)
		forget_idle_threads(blocked, time);
	if (!blocked->next_tick)
		return;
	take_wishes(blocked);
	vector_foreach(each, &blocked->suspects) {
		struct watched *thread = *each;

		thread->listed = thread->blocked > thread->ran && thread->seen <= thread->ran;
		if (thread->listed && thread->blocked + patience <= time &&
		    read < MOST_READ_IN_ROUND) {
			read += thread->read_size;
			read_stack(blocked, thread, records, budget);
			thread->listed = false;
		}
		if (thread->listed)
			blocked->suspects.items[kept++] = thread;
	}
	blocked->suspects.count = kept;
	if (time >= blocked->next_tick)
		tell_time(blocked, SIGHTING_TICK, records);
}

void blocked_stacks_end(struct blocked_stacks *blocked, struct output *records)
{
	tell_time(blocked, SIGHTING_END, records);
}
