#include "capture/watcher.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>

/* No id of the kernel's comes near it. */
#define WATCHER_ID (BIT(62) + 1)
#define COPY_SIZE (60 * KIB)
#define TICK_INTERVAL (200 * NS_PER_MS)
/* This bounds our cost, however many threads block. */
#define MOST_READS_IN_ROUND 16
/* Where the kernel samples the switches, those samples stand for the shorter waits. */
#define PATIENCE NS_PER_MS

/* The stack pointer and the program counter, which come in this order. */
#if defined(__aarch64__)
#define KNOWN_REGISTERS (BIT(31) | BIT(32))
#else
#define KNOWN_REGISTERS (BIT(7) | BIT(8))
#endif

/* The rings are not in order among themselves, so each time is the latest of its kind. */
struct watched {
	s32 pid, tid;
	u64 blocked, ran, seen;
	bool listed;
};

struct watcher {
	const struct host *host;
	const struct header *live;
	const struct event *switches;
	struct pair_map by_id;
	struct arena arena;
	VECTOR(struct watched *) suspects;
	u64 next_tick; /* 0 before the start */
	u8 copy[COPY_SIZE];
};

void watcher_describe(struct header *header, bool unwound)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN |
			       (unwound ? 0 : PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER),
		.sample_regs_user = unwound ? 0 : KNOWN_REGISTERS,
		.sample_stack_user = COPY_SIZE,
		.sample_id_all = 1,
	};

	header_add_id(header, header_add_event(header, &attr, NULL), WATCHER_ID);
}

struct watcher *watcher_new(const struct host *host, const struct header *live)
{
	struct watcher *watcher = NEW(struct watcher);

	watcher->host = host;
	watcher->live = live;
	watcher->switches = *vector_at(&live->events, live->events.count - 2);
	return watcher;
}

void watcher_free(struct watcher *watcher)
{
	if (!watcher)
		return;
	pair_map_free(&watcher->by_id);
	arena_free(&watcher->arena);
	vector_free(&watcher->suspects);
	free(watcher);
}

static u64 now(const struct watcher *watcher)
{
	return clock_ns(watcher->switches->attr.clockid);
}

struct sight {
	enum sighting kind;
	u64 began, stack_pointer, program_counter, size;
};

static void add_sighting(const struct watcher *watcher, const struct watched *thread,
			 struct sight sight, struct output *out)
{
	size_t start = record_begin(out, PERF_RECORD_SAMPLE,
				    sight.size ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL);

	output_u64(out, WATCHER_ID);
	output_u64(out, sight.program_counter);
	output_u32(out, (u32)thread->pid);
	output_u32(out, (u32)thread->tid);
	output_u64(out, now(watcher));
	output_u64(out, sight.kind);
	output_u64(out, sight.began);
	output_u64(out, 0); /* the chain */
	output_u64(out, !sight.size		    ? PERF_SAMPLE_REGS_ABI_NONE :
			sight.stack_pointer >> 32   ? PERF_SAMPLE_REGS_ABI_64 :
			sight.program_counter >> 32 ? PERF_SAMPLE_REGS_ABI_64 :
						      PERF_SAMPLE_REGS_ABI_32);
	if (sight.size) {
		output_u64(out, sight.stack_pointer);
		output_u64(out, sight.program_counter);
		output_u64(out, sight.size);
		output_bytes(out, watcher->copy, sight.size);
	}
	output_u64(out, sight.size);
	record_end(out, start);
}

static void tell_time(struct watcher *watcher, enum sighting kind, struct output *records)
{
	add_sighting(watcher, &(struct watched){ 0 }, (struct sight){ kind }, records);
	watcher->next_tick = now(watcher) + TICK_INTERVAL;
}

static bool is_asleep(const struct watcher *watcher, const struct watched *thread)
{
	AUTO_FREE char *line = file_read_value("%s/%d/task/%d/stat", watcher->host->procfs,
					       thread->pid, thread->tid);
	const char *name_end = line ? strrchr(line, ')') : NULL;

	return name_end && name_end[1] && !strchr("RZX", name_end[2]);
}

/* The line is "running", or else it ends in the two registers. */
static void read_stack(struct watcher *watcher, struct watched *thread, struct output *records)
{
	struct sight sight = { SIGHTING_STACK, thread->seen = now(watcher) };
	AUTO_FREE char *line = file_read_value("%s/%d/task/%d/syscall", watcher->host->procfs,
					       thread->pid, thread->tid);
	char *last = line ? strrchr(line, ' ') : NULL;
	const char *before = last ? memrchr(line, ' ', (size_t)(last - line)) : NULL;
	s64 size = -1;

	if (before) {
		sight.stack_pointer = strtoull(before, NULL, 16);
		sight.program_counter = strtoull(last, NULL, 16);
		size = process_read(thread->tid, sight.stack_pointer, watcher->copy, COPY_SIZE);
	}
	if (size >= (s64)sizeof(u64))
		sight.size = (u64)size & ~7ULL;
	else if ((before || !line) && (errno == EPERM || errno == EACCES) &&
		 is_asleep(watcher, thread))
		sight.kind = SIGHTING_DENIED;
	else
		return;
	add_sighting(watcher, thread, sight, records);
}

static struct watched *thread_for(struct watcher *watcher, s32 pid, s32 tid)
{
	struct watched *thread = pair_map_get(&watcher->by_id, (u32)tid, 0).pointer;

	if (!thread) {
		thread = ARENA_NEW(&watcher->arena, struct watched);
		pair_map_set_pointer(&watcher->by_id, (u32)tid, 0, thread);
	}
	thread->pid = pid;
	thread->tid = tid;
	return thread;
}

static void suspect(struct watcher *watcher, struct watched *thread, u64 time)
{
	thread->blocked = MAX(thread->blocked, time);
	if (!thread->listed)
		vector_add(&watcher->suspects, thread);
	thread->listed = true;
}

void watcher_start(struct watcher *watcher, const struct target *target, struct output *records)
{
	tell_time(watcher, SIGHTING_START, records);
	vector_foreach(thread, &target->threads)
		if (target->attached)
			suspect(watcher, thread_for(watcher, thread->pid, thread->tid), 1);
}

static void follow(struct watcher *watcher, const struct record *record)
{
	struct sample sample;

	if (record_is_switch(record))
		sample_id_parse(watcher->live, record, &sample);
	else if (record->type != PERF_RECORD_SAMPLE ||
		 sample_parse(watcher->live, record, &sample) || sample.event != watcher->switches)
		return;
	if (sample.tid <= 0)
		return;

	struct watched *thread = thread_for(watcher, sample.pid, sample.tid);
	if (record->type == PERF_RECORD_SAMPLE)
		thread->seen = MAX(thread->seen, sample.time);
	else if (record_state(record) == STATE_RUNNING)
		thread->ran = MAX(thread->ran, sample.time);
	else if (record_state(record) == STATE_BLOCKED)
		suspect(watcher, thread, sample.time);
}

void watcher_look(struct watcher *watcher, struct output *records)
{
	struct block block = { (const u8 *)records->data, records->length };
	u64 time = now(watcher), patience = watcher->switches->attr.exclude_kernel ? 0 : PATIENCE;
	size_t kept = 0, reads = 0;

	block_foreach(record, &block)
		follow(watcher, record);
	if (!watcher->next_tick)
		return;
	vector_foreach(each, &watcher->suspects) {
		struct watched *thread = *each;

		thread->listed = thread->blocked > thread->ran && thread->seen <= thread->ran;
		if (thread->listed && thread->blocked + patience <= time &&
		    reads++ < MOST_READS_IN_ROUND) {
			read_stack(watcher, thread, records);
			thread->listed = false;
		}
		if (thread->listed)
			watcher->suspects.items[kept++] = thread;
	}
	watcher->suspects.count = kept;
	if (time >= watcher->next_tick)
		tell_time(watcher, SIGHTING_TICK, records);
}

void watcher_end(struct watcher *watcher, struct output *records)
{
	tell_time(watcher, SIGHTING_END, records);
}
