#include "capture/live_dumps.h"

#include "base/text.h"
#include "kernel/target.h"

#define MOST_COMPARED (16 * KIB)
/* A runtime patches calls and pointers in code that stays the same function. */
#define PATCHED_PARTS 8

enum likeness { LIKENESS_OF_THE_GONE = 1, LIKENESS_NONE, LIKENESS_PATCHED, LIKENESS_SAME };

struct logging_process {
	s32 pid;
	struct binary *dump; /* NULL after an exec */
	u64 forked_at; /* if the dump is its parent's, which is for it up to then; else 0 */
	size_t applied; /* of the dump's loads */
	u64 read_in_round;
	const struct space *code;
	struct binary *anonymous; /* the memory that its code has been mapped over, or NULL */
};

struct live_dumps {
	const struct header *header;
	struct catalog *catalog;
	VECTOR(struct logging_process *) processes;
	struct pair_map by_pid;
	struct arena arena; /* of the spaces */
	size_t compacted_size;
	struct pair_map binaries; /* that any process may have */
	u64 round;
	struct pair_map likenesses; /* of this round, by process and address */
	const struct sample *sample;
	struct logging_process *process; /* the sample's, or NULL */
};

struct live_dumps *live_dumps_new(const struct header *header, struct catalog *catalog)
{
	return copy_bytes(&(struct live_dumps){ header, catalog, .round = 1 },
			  sizeof(struct live_dumps));
}

void live_dumps_free(struct live_dumps *dumps)
{
	vector_free_all(&dumps->processes, free);
	pair_map_free(&dumps->by_pid);
	pair_map_free(&dumps->binaries);
	pair_map_free(&dumps->likenesses);
	arena_free(&dumps->arena);
	free(dumps);
}

static struct logging_process *process_of(const struct live_dumps *dumps, s32 pid)
{
	return pair_map_get(&dumps->by_pid, (u32)pid, 0).pointer;
}

static struct logging_process *add_process(struct live_dumps *dumps, s32 pid)
{
	struct logging_process *process = process_of(dumps, pid);

	if (!process) {
		process = vector_add(&dumps->processes, NEW(struct logging_process));
		process->pid = pid;
		pair_map_set_pointer(&dumps->by_pid, (u32)pid, 0, process);
	}
	return process;
}

/* On another clock than the dump's, the latest code wins. */
static u64 time_for_dumps(const struct live_dumps *dumps, u64 time)
{
	return header_times_dumps(dumps->header) ? time : UINT64_MAX;
}

/* A round's samples were all taken before it began, so one look at the file serves them all. */
static void advance(struct live_dumps *dumps, struct logging_process *process, u64 time)
{
	if (!process->dump)
		return;
	if (process->read_in_round != dumps->round)
		binary_follow_dump(process->dump);
	process->read_in_round = dumps->round;

	const jit_load_vector *loads = binary_jit_loads(process->dump);
	for (; process->applied < loads->count; process->applied++) {
		const struct jit_load *load = &loads->items[process->applied];

		if (load->time > time_for_dumps(dumps, process->forked_at ?: time))
			break;
		if (load->address + load->size > load->address)
			process->code = space_map(
				&dumps->arena, process->code,
				(struct mapping){ load->address, load->address + load->size,
						  load->offset, process->dump, true });
	}
}

static void clear_process(struct live_dumps *dumps, s32 pid)
{
	struct logging_process *process = process_of(dumps, pid);

	if (process)
		*process = (struct logging_process){ pid };
}

static void follow_fork(struct live_dumps *dumps, const struct task_record *fork)
{
	struct logging_process *parent = process_of(dumps, fork->parent_pid);

	if (fork->pid == fork->parent_pid)
		return;
	clear_process(dumps, fork->pid);
	if (!parent || !parent->dump || fork->header.misc & PERF_RECORD_MISC_FORK_EXEC)
		return;

	struct logging_process *child = add_process(dumps, fork->pid);
	*child = *parent;
	child->pid = fork->pid;
	child->forked_at = parent->forked_at ?: record_time(dumps->header, &fork->header) ?: 1;
}

static void follow_mapping(struct live_dumps *dumps, const struct record *record)
{
	struct mmap_fields mmap = record_mmap_fields(record);

	if (record_cpumode(record) != PERF_RECORD_MISC_USER || !jit_dump_is_named(mmap.path))
		return;

	struct logging_process *process = add_process(dumps, mmap.pid);
	if (process->dump && !process->forked_at)
		return;
	advance(dumps, process, 0);
	process->dump = catalog_get(dumps->catalog, BINARY_JIT_DUMP, mmap.path, &mmap.build_id, 0);
	process->forked_at = process->applied = process->read_in_round = 0;
	pair_map_set(&dumps->binaries, KEY(process->dump), 0, KEPT_WHOLE);
}

void live_dumps_follow(struct live_dumps *dumps, const struct record *record)
{
	if (record->type == RECORD_FINISHED_ROUND) {
		dumps->round++;
		pair_map_free(&dumps->likenesses);
	} else if (record->type == PERF_RECORD_FORK) {
		follow_fork(dumps, (const void *)record);
	} else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		clear_process(dumps, ((const struct comm_record *)record)->pid);
	} else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
		follow_mapping(dumps, record);
	}
}

void live_dumps_begin(struct live_dumps *dumps, const struct sample *sample)
{
	dumps->sample = sample;
	dumps->process = process_of(dumps, sample->pid);
}

static enum likeness compare_with_process(const struct sample *sample,
					  const struct mapping *mapping)
{
	const u8 *logged = jit_dump_bytes(&mapping->binary->dump).at + mapping->offset;
	size_t size = MIN(mapping->end - mapping->start, MOST_COMPARED), changed = 0;
	u8 present[MOST_COMPARED];

	errno = 0;
	/* The sample's thread may have ended, and so may the first. */
	if (process_read(sample->tid, mapping->start, present, size) != (s64)size &&
	    process_read(sample->pid, mapping->start, present, size) != (s64)size)
		return errno == ESRCH ? LIKENESS_OF_THE_GONE : LIKENESS_NONE;
	for (size_t i = 0; i < size; i++)
		changed += present[i] != logged[i];
	return !changed			       ? LIKENESS_SAME :
	       changed <= size / PATCHED_PARTS ? LIKENESS_PATCHED :
						 LIKENESS_NONE;
}

/* If the process has moved on, its file may have too. */
static enum likeness likeness_of(struct live_dumps *dumps, const struct mapping *mapping)
{
	u64 known = pair_map_get(&dumps->likenesses, KEY(dumps->process), KEY(mapping)).number;

	if (!known) {
		known = compare_with_process(dumps->sample, mapping);
		pair_map_set(&dumps->likenesses, KEY(dumps->process), KEY(mapping), known);
		if (known != LIKENESS_SAME)
			binary_follow_dump(dumps->process->dump);
	}
	return (enum likeness)known;
}

/* Whether the file has all that the sample's process had logged. One that has ended in good order
 * has written the rest. A child that lives may have changed the code that it was born with. */
static bool is_complete(const struct live_dumps *dumps, bool is_gone)
{
	const struct logging_process *process = dumps->process;
	const struct jit_dump *dump = &process->dump->dump;
	bool goes_beyond = dump->latest_time >
			   time_for_dumps(dumps, process->forked_at ?: dumps->sample->time);

	if (process->forked_at)
		return is_gone && goes_beyond;
	return goes_beyond || (is_gone && dump->parsed == dump->bytes.length);
}

/* NULL too for what is left of code that other code has covered in part, which is dead. */
static const struct jit_code *logged_code_at(struct live_dumps *dumps, u64 address,
					     const struct mapping **found)
{
	advance(dumps, dumps->process, dumps->sample->time);

	const struct mapping *mapping = *found = space_find(dumps->process->code, address);
	const struct jit_code *code =
		mapping ? jit_dump_code_at(&mapping->binary->dump, mapping->offset) : NULL;

	return code && mapping->end - mapping->start == code->symbol.end - code->symbol.start ?
		       code :
		       NULL;
}

static const struct mapping *find_code(struct live_dumps *dumps, u64 address, bool for_table)
{
	const struct mapping *mapping, *latest;
	const struct jit_code *code = dumps->process && dumps->process->dump ?
					      logged_code_at(dumps, address, &mapping) :
					      NULL;

	if (!code || (for_table && !code->unwinding.size))
		return NULL;
	/* CPython never gives a trampoline's place to another, and may not log its bytes. */
	if (is_complete(dumps, false) || text_starts(code->symbol.raw_name, JIT_PYTHON_PREFIX))
		return mapping;

	enum likeness likeness = likeness_of(dumps, mapping);
	if (likeness >= (for_table ? LIKENESS_SAME : LIKENESS_PATCHED))
		return mapping;
	return is_complete(dumps, likeness == LIKENESS_OF_THE_GONE) &&
			       logged_code_at(dumps, address, &latest) ?
		       latest :
		       NULL;
}

const struct mapping *live_dumps_find_table(void *dumps, u64 address)
{
	return find_code(dumps, address, true);
}

static bool name_address(struct live_dumps *dumps, struct machine *machine, u64 address)
{
	const struct sample *sample = dumps->sample;
	struct logging_process *process = dumps->process;
	const struct mapping *now = space_find(
		machine_scene(machine, sample->pid, sample->tid, EPOCH_NOW).user, address);

	if (!now || !binary_is_generated(now->binary))
		return false;
	if (now->binary->kind == BINARY_JIT) {
		process->anonymous = now->binary;
		pair_map_set(&dumps->binaries, KEY(now->binary), 0, KEPT_WHOLE);
	}

	struct mapping nameless = { now->start, now->end, now->start, process->anonymous, true };
	const struct mapping *right = find_code(dumps, address, false) ?: &nameless;
	if (!right->binary || (right->binary == now->binary &&
			       mapping_offset(right, address) == mapping_offset(now, address)))
		return false;
	machine_place(machine, sample->pid, sample->tid, *right);
	return true;
}

bool live_dumps_name_sample(struct live_dumps *dumps, struct machine *machine)
{
	const struct sample *sample = dumps->sample;
	bool has_changed = dumps->process && name_address(dumps, machine, sample->ip);

	for (u64 i = 0; dumps->process && i < sample->chain_length; i++)
		has_changed |= name_address(dumps, machine, sample->chain[i]);
	return has_changed;
}

static void compact(struct live_dumps *dumps)
{
	struct arena old = dumps->arena;

	dumps->arena = (struct arena){ 0 };
	pair_map_free(&dumps->by_pid);
	pair_map_free(&dumps->binaries);
	pair_map_free(&dumps->likenesses);
	vector_foreach(each, &dumps->processes) {
		struct logging_process *process = *each;

		process->code = space_copy(&dumps->arena, process->code, 0, &dumps->binaries);
		pair_map_set(&dumps->binaries, KEY(process->dump), 0, KEPT_WHOLE);
		pair_map_set(&dumps->binaries, KEY(process->anonymous), 0, KEPT_WHOLE);
		pair_map_set_pointer(&dumps->by_pid, (u32)process->pid, 0, process);
	}
	arena_free(&old);
	dumps->compacted_size = dumps->arena.total;
}

void live_dumps_keep(struct live_dumps *dumps, struct survivors *survivors)
{
	size_t before = dumps->processes.count;

	dumps->processes.count = 0;
	for (size_t i = 0; i < before; i++) {
		struct logging_process *process = dumps->processes.items[i];

		if (process->dump &&
		    machine_scene(survivors->machine, process->pid, process->pid, EPOCH_NOW).user)
			dumps->processes.items[dumps->processes.count++] = process;
		else
			free(process);
	}
	if (dumps->processes.count < before || dumps->arena.total > 2 * dumps->compacted_size)
		compact(dumps);
	pair_map_foreach(slot, &dumps->binaries)
		pair_map_set(survivors->kept, slot->first, 0, KEPT_WHOLE);
}
