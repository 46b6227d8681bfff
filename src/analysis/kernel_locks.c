#include "analysis/kernel_locks.h"

#include "base/text.h"
#include "profile/symbolizer.h"
#include "replay/feed.h"
#include "replay/pairing.h"

enum { SPINS = 1, READS = 2, WRITES = 4, REAL_TIME = 8, PER_CPU = 16, MUTEX = 32 };

/* An interrupt may wait for another lock while its thread waits. */
struct lock_wait {
	u64 address;
	s32 cpu;
	struct span span; /* its kind is the row */
};

struct lock_waiter {
	struct paired_thread paired;
	VECTOR(struct lock_wait) waits;
};

struct lock_reader {
	struct lock_table *table;
	const struct lock_options *options;
	const struct tracepoints *formats;
	struct pairing threads;
	struct pair_map rows; /* from 1 */
	struct pair_map first_callers; /* by the address of a lock */
	struct {
		u64 start, end;
	} locking_code[2];
	bool knows_locking_code;
};

static const char *type_of(s64 flags)
{
	static const char *const types[] = { [0] = "semaphore",
					     [SPINS] = "spinlock",
					     [SPINS | READS] = "rwlock:R",
					     [SPINS | WRITES] = "rwlock:W",
					     [READS] = "rwsem:R",
					     [WRITES] = "rwsem:W",
					     [REAL_TIME] = "rtmutex",
					     [REAL_TIME | READS] = "rwlock-rt:R",
					     [REAL_TIME | WRITES] = "rwlock-rt:W",
					     [PER_CPU | READS] = "pcpu-sem:R",
					     [PER_CPU | WRITES] = "pcpu-sem:W",
					     [MUTEX] = "mutex",
					     [MUTEX | SPINS] = "mutex" };

	return (u64)flags < ARRAY_SIZE(types) && types[flags] ? types[flags] : "unknown";
}

/* The kernel keeps the functions that take locks in two sections of their own. */
static bool is_locking_code(struct lock_reader *reader, const struct site *site)
{
	static const char *const names[][2] = { { "__sched_text_start", "__sched_text_end" },
						{ "__lock_text_start", "__lock_text_end" } };
	bool is_inside = false;

	if (site->binary->kind != BINARY_KERNEL)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!reader->knows_locking_code) {
			const struct symbol *start = symbols_find_name(&site->binary->symbols,
								       names[i][0]),
					    *end = symbols_find_name(&site->binary->symbols,
								     names[i][1]);

			reader->locking_code[i].start = start ? start->start : 0;
			reader->locking_code[i].end = start && end ? end->start : 0;
		}
		is_inside |= site->symbol->start >= reader->locking_code[i].start &&
			     site->symbol->start < reader->locking_code[i].end;
	}
	reader->knows_locking_code = true;
	return is_inside;
}

/* Gives a hash of the frames that count. */
static u64 find_caller(struct lock_reader *reader, const struct sample *sample,
		       const struct scene *scene, struct named_frame *caller)
{
	struct chain_walk walk = sample_walk(sample, (u32)reader->options->max_stack);
	int skipped = 0;
	u64 hash = 0;

	for (u64 address; chain_next(&walk, &address);) {
		if (skipped++ < reader->options->skipped_frames)
			continue;

		struct named_frame frame = symbolize_one(scene, walk.cpumode, address, 0);
		bool is_named = frame.site && frame.site->symbol && frame.function;
		if (is_named && is_locking_code(reader, frame.site))
			continue;
		hash = hash_pair(hash, address);
		if (is_named && !caller->function)
			*caller = frame;
	}
	return hash;
}

static u64 first_caller(struct lock_reader *reader, u64 address, const struct site *caller)
{
	if (!pair_map_get(&reader->first_callers, address, 0).number)
		pair_map_set(&reader->first_callers, address, 0, KEY(caller) + 1);
	return pair_map_get(&reader->first_callers, address, 0).number;
}

static size_t row_for(struct lock_reader *reader, const struct sample *sample,
		      const struct scene *scene, u64 address, s64 flags)
{
	enum lock_grouping grouping = reader->options->grouping;
	struct lock_table *table = reader->table;
	struct named_frame caller = { 0 };
	u64 stack = find_caller(reader, sample, scene, &caller);
	u64 key = grouping == LOCKS_BY_THREAD ? (u32)sample->tid :
		  grouping == LOCKS_BY_STACK  ? stack :
		  grouping == LOCKS_BY_NAME   ? first_caller(reader, address, caller.site) :
						address;
	/* Locks of several kinds may be taken below the frames that count. */
	u64 kind = grouping == LOCKS_BY_STACK ? (u64)(flags & MUTEX ? MUTEX : flags) : 0;
	u64 number = pair_map_get(&reader->rows, key, kind).number;

	if (number)
		return number - 1;
	number = table->rows.count;
	vector_add(&table->rows,
		   (struct lock_row){ grouping == LOCKS_BY_THREAD ? copy_text(scene->comm ?: "?") :
				      !caller.function		  ? copy_text("Unknown") :
				      !caller.site->offset ?
							 copy_text(caller.function) :
							 format_text("%s+%#llx", caller.function,
								     caller.site->offset),
				      type_of(flags), sample->tid, number });
	pair_map_set(&reader->rows, key, kind, number + 1);
	return number;
}

static void add_wait(u64 *figures, u64 length)
{
	figures[LOCK_SHORTEST_WAIT] =
		figures[LOCK_ACQUIRED] ? MIN(figures[LOCK_SHORTEST_WAIT], length) : length;
	figures[LOCK_CONTENDED] = ++figures[LOCK_ACQUIRED];
	figures[LOCK_LONGEST_WAIT] = MAX(figures[LOCK_LONGEST_WAIT], length);
	figures[LOCK_TOTAL_WAIT] += length;
	figures[LOCK_MEAN_WAIT] = figures[LOCK_TOTAL_WAIT] / figures[LOCK_ACQUIRED];
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct lock_reader *reader = context;
	const struct tracepoint *format = tracepoint_of(reader->formats, sample->event);
	bool begins = tracepoint_is(format, "lock", "contention_begin");

	if (!begins && !tracepoint_is(format, "lock", "contention_end"))
		return NULL;

	struct cursor raw = sample->extra.raw;
	u64 address = tracepoint_number(format, "lock_addr", raw);
	struct lock_waiter *thread = pairing_thread(&reader->threads, sample->tid);
	/* Every CPU's idle task has the id 0. */
	s32 cpu = sample->tid ? 0 : sample->cpu;
	struct lock_wait *open = NULL;

	vector_foreach(wait, &thread->waits)
		open = wait->address == address && wait->cpu == cpu ? wait : open;
	/* A mutex begins a second time when it gives up spinning. */
	if (begins && !open) {
		s64 flags = tracepoint_field_number(tracepoint_field(format, "flags"), raw);
		struct span span = { sample->time, 0,
				     (s64)row_for(reader, sample, scene, address, flags) };

		vector_add(&thread->waits, (struct lock_wait){ address, cpu, span });
	} else if (!begins && open) {
		add_wait(reader->table->rows.items[open->span.kind].figures,
			 span_length(span_end(&open->span, sample->time)));
		*open = thread->waits.items[--thread->waits.count];
	} else {
		reader->table->unpaired += !begins;
	}
	return NULL;
}

static void drop_open_waits(struct lock_reader *reader)
{
	vector_foreach(thread, &reader->threads.threads) {
		reader->table->unpaired += ((struct lock_waiter *)*thread)->waits.count;
		((struct lock_waiter *)*thread)->waits.count = 0;
	}
}

/* If its end is lost, a wait would seem to last until the next. */
static struct error *take_record(void *reader, const struct record *record, UNUSED u64 offset)
{
	if (record->type == PERF_RECORD_LOST)
		drop_open_waits(reader);
	return NULL;
}

static void release_waiter(void *thread)
{
	vector_free(&((struct lock_waiter *)thread)->waits);
}

static int compare_rows(const void *left, const void *right, void *key)
{
	const struct lock_row *a = left, *b = right;
	enum lock_figure figure = *(const enum lock_figure *)key;

	return COMPARE(b->figures[figure], a->figures[figure]) ?: COMPARE(a->order, b->order);
}

struct error *lock_table_read(struct lock_table *table, struct recording *recording,
			      const struct lock_options *options)
{
	bool has_begin = false, has_end = false;

	TRY(recording_read_tracepoints(recording));
	vector_foreach(event, &recording->header->events) {
		has_begin |= tracepoint_is(tracepoint_of(recording->tracepoints, *event), "lock",
					   "contention_begin");
		has_end |= tracepoint_is(tracepoint_of(recording->tracepoints, *event), "lock",
					 "contention_end");
	}
	if (!has_begin || !has_end)
		return error_new(
			"%s lacks the events lock:contention_begin and lock:contention_end. "
			"Record with `sear lock record`.",
			recording->header->path);

	struct lock_reader reader = { table,
				      options,
				      recording->tracepoints,
				      { sizeof(struct lock_waiter), release_waiter } };
	struct error *error =
		recording_feed(recording, true, (struct sink){ take_sample, take_record, &reader });
	drop_open_waits(&reader);
	pairing_free(&reader.threads);
	pair_map_free(&reader.rows);
	pair_map_free(&reader.first_callers);
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct lock_row), compare_rows,
			(void *)&options->key);
	return error;
}

void lock_table_free(struct lock_table *table)
{
	vector_foreach(row, &table->rows)
		free(row->name);
	vector_free(&table->rows);
}
