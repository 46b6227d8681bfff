#include "replay/machine.h"

#include "base/text.h"
#include "binary/jit_dump.h"
#include "perfdata/record.h"
#include "replay/machine_state.h"
#include "replay/moved_code.h"

void machine_change(struct machine *machine, history *versions, const void *value)
{
	if (value == value_at(versions, EPOCH_NOW, false))
		return;
	if (!versions->items)
		vector_add(&machine->histories, versions);
	vector_add(versions, (struct version){ machine->epoch, value });
}

struct thread *machine_find_thread(const struct machine *machine, s32 tid, u32 epoch)
{
	const history *holders = pair_map_get(&machine->threads_by_id, (u32)tid, 0).constant;

	return holders ? (struct thread *)value_at(holders, epoch, true) : NULL;
}

static struct thread *add_thread(struct machine *machine, s32 pid, s32 tid)
{
	history *holders = pair_map_get(&machine->threads_by_id, (u32)tid, 0).pointer;
	struct thread *thread = ARENA_NEW(&machine->arena, struct thread);

	thread->pid = pid;
	thread->process = pid == tid || pid == -1 ? &thread->own_process :
						    machine_get_thread(machine, pid, pid)->process;
	if (!holders) {
		holders = ARENA_NEW(&machine->arena, history);
		pair_map_set_pointer(&machine->threads_by_id, (u32)tid, 0, holders);
	}
	machine_change(machine, holders, thread);
	return thread;
}

/*
 * A thread id that turns up in another process has been reused, and its fork record was lost. A
 * task in the last steps of its exit has lost one of its two ids, which then reads as 0 or -1.
 */
static bool is_of_process(const struct thread *thread, s32 pid, s32 tid)
{
	return thread->pid == pid || thread->pid == -1 || pid <= 0 || tid <= 0;
}

struct thread *machine_get_thread(struct machine *machine, s32 pid, s32 tid)
{
	struct thread *thread = machine_find_thread(machine, tid, EPOCH_NOW);

	return thread && is_of_process(thread, pid, tid) ? thread : add_thread(machine, pid, tid);
}

static void set_comm(struct machine *machine, s32 pid, s32 tid, const char *comm)
{
	machine_change(machine, &machine_get_thread(machine, pid, tid)->comms,
		       catalog_name(machine->catalog, comm));
}

static const struct space *space_now(const struct process *process)
{
	return value_at(&process->spaces, EPOCH_NOW, false);
}

static void apply_fork(struct machine *machine, const struct task_record *fork)
{
	const struct thread *parent =
		machine_get_thread(machine, fork->parent_pid, fork->parent_tid);
	struct thread *child = add_thread(machine, fork->pid, fork->tid);

	machine_change(machine, &child->comms, value_at(&parent->comms, EPOCH_NOW, false));
	if (fork->pid != fork->parent_pid && !(fork->header.misc & PERF_RECORD_MISC_FORK_EXEC)) {
		machine_change(machine, &child->process->spaces, space_now(parent->process));
		child->process->program = parent->process->program;
		child->process->exec_time = parent->process->exec_time;
	}
}

/* An exit is recorded before it if another thread than the first makes the call, or if the program
 * is set-user-ID. */
static void apply_exec(const struct machine *machine, struct thread *thread)
{
	thread->exit_time = 0;
	thread->process->program++;
	thread->process->exec_time = machine->time;
}

static void place(struct machine *machine, struct process *process, struct mapping mapping)
{
	machine_change(machine, &process->spaces,
		       space_map(&machine->arena, space_now(process), mapping));
}

void machine_place(struct machine *machine, s32 pid, s32 tid, struct mapping mapping)
{
	struct process *process = machine_get_thread(machine, pid, tid)->process;

	machine->epoch++;
	mapping.program = process->program;
	place(machine, process, mapping);
}

static u64 end_of(const struct mmap_fields *mmap)
{
	return mmap->start + mmap->length < mmap->start ? ~0ULL : mmap->start + mmap->length;
}

static void map(struct machine *machine, struct process *process, const struct mmap_fields *mmap,
		struct binary *binary)
{
	if (mmap->length)
		place(machine, process,
		      (struct mapping){ mmap->start, end_of(mmap), mmap->offset, binary,
					mmap->executable, .program = process->program });
}

/* A JIT compiler announces its memory again and again, which must not wipe out the code in it. */
static void map_around_loads(struct machine *machine, struct process *process,
			     const struct mmap_fields *mmap, struct binary *binary)
{
	const struct space *space = space_now(process);
	u64 start = mmap->start, end = start + mmap->length;

	for (const struct mapping *next = space_next(space, start); start < end;
	     next = space_next(space, next->end)) {
		bool inside = next && next->start < end;
		u64 gap_end = inside ? MAX(next->start, start) : end;

		if (inside && !binary_is_generated(next->binary))
			continue;
		map(machine, process,
		    &(struct mmap_fields){ .start = start,
					   .length = gap_end - start,
					   .offset = start,
					   .executable = true },
		    binary);
		if (!inside)
			break;
		start = next->end;
	}
}

static void begin_jit_log(struct machine *machine, struct process *process,
			  const struct mmap_fields *mmap)
{
	struct binary *dump =
		catalog_get(machine->catalog, BINARY_JIT_DUMP, mmap->path, &mmap->build_id, 0);
	const jit_load_vector *loads = binary_jit_loads(dump);

	if (loads->count && !pair_map_get(&machine->logged_processes, KEY(process), 0).number) {
		pair_map_set(&machine->logged_processes, KEY(process), 0, 1);
		vector_add(&machine->jit_logs, (struct jit_log){ dump, process, loads->items,
								 loads->items + loads->count });
	}
}

bool machine_has_logs(const struct machine *machine)
{
	return machine->jit_logs.count;
}

bool machine_advance(struct machine *machine, u64 limit, u64 *time)
{
	struct jit_log *earliest = NULL;

	vector_foreach(log, &machine->jit_logs)
		if (!earliest || log->next->time < earliest->next->time)
			earliest = log;
	if (!earliest)
		return false;

	/* On another clock than the log's, all of it counts from the start, and the latest code
	 * wins. */
	const struct jit_load *load = earliest->next;
	*time = header_times_dumps(machine->header) ? load->time : 0;
	if (*time > limit)
		return false;
	machine->epoch++;
	map(machine, earliest->process,
	    &(struct mmap_fields){ .start = load->address,
				   .length = load->size,
				   .offset = load->offset,
				   .executable = true },
	    earliest->dump);
	if (++earliest->next == earliest->end)
		*earliest = machine->jit_logs.items[--machine->jit_logs.count];
	return true;
}

static void map_kernel_part(struct machine *machine, enum binary_kind kind,
			    const struct mmap_fields *mmap)
{
	struct binary *part =
		catalog_get(machine->catalog, kind, mmap->path, &mmap->build_id, mmap->start);

	part->start = mmap->start;
	part->size = mmap->length;
	map(machine, &machine->kernel,
	    &(struct mmap_fields){
		    .start = mmap->start, .length = mmap->length, .executable = true },
	    part);
}

static void apply_kernel_mmap(struct machine *machine, const struct mmap_fields *mmap)
{
	if (!text_starts(mmap->path, "[kernel.kallsyms")) {
		if (*mmap->path == '/' || *mmap->path == '[')
			map_kernel_part(machine, BINARY_MODULE, mmap);
		return;
	}
	struct binary *kernel = catalog_get(machine->catalog, BINARY_KERNEL, machine->kernel_path,
					    &mmap->build_id, 0);
	const char *bracket = strchr(mmap->path, ']');

	kernel->start = mmap->start;
	kernel->size = mmap->length ?: ~0ULL;
	kernel->anchor = mmap->offset;
	kernel->anchor_name = intern_text(&machine->catalog->pool, bracket ? bracket + 1 : "");
	machine->kernel_image = kernel;
}

static bool stays_loaded(struct machine *machine, const struct process *process,
			 const struct space *space, const struct mapping *file)
{
	u64 program = hash_pair(KEY(process), process->program);

	if (!pair_map_get(&machine->staying, KEY(file->binary), program).number)
		pair_map_set(&machine->staying, KEY(file->binary), program,
			     code_stays_loaded(space, file) + 1);
	return pair_map_get(&machine->staying, KEY(file->binary), program).number - 1;
}

/* Gives back to a binary the code that anonymous memory has just replaced in the space `before`. */
static void keep_moved_code(struct machine *machine, struct process *process,
			    const struct space *before, const struct mmap_fields *mmap)
{
	struct mapping code;

	for (const struct mapping *each = space_next(before, mmap->start);
	     each && each->start < end_of(mmap); each = space_next(before, each->end))
		if (each->program == process->program &&
		    code_in_range(each, mmap->start, end_of(mmap), &code) &&
		    stays_loaded(machine, process, before, each))
			place(machine, process, code);
}

/* In a list of what is mapped, anonymous code in the midst of a file's code is part of that. */
static void join_listed(struct machine *machine, struct process *process,
			const struct mapping *file, const struct mapping *memory)
{
	struct mapping code;

	if (file && memory && memory->listed && file->program == process->program &&
	    memory->program == process->program &&
	    code_in_range(file, memory->start, memory->end, &code))
		place(machine, process, code);
}

/* The kernel gives anonymous memory its address as the offset, and /proc/PID/maps gives it 0. */
static void map_anonymous(struct machine *machine, struct process *process, struct mmap_fields mmap,
			  struct binary *binary)
{
	const struct space *before = space_now(process);
	const struct mapping *next = space_next(before, mmap.start);
	struct mapping memory = {
		mmap.start,
		end_of(&mmap),
		mmap.start,
		binary,
		mmap.executable,
		mmap.executable && !mmap.offset && (!next || next->start >= end_of(&mmap)),
		process->program
	};

	if (binary->kind == BINARY_JIT &&
	    pair_map_get(&machine->logged_processes, KEY(process), 0).number)
		map_around_loads(machine, process, &mmap, binary);
	else if (mmap.length)
		place(machine, process, memory);
	if (memory.listed)
		join_listed(machine, process, space_find(before, mmap.start - 1), &memory);
	else
		keep_moved_code(machine, process, before, &mmap);
}

static void apply_mmap(struct machine *machine, const struct record *record)
{
	struct mmap_fields mmap = record_mmap_fields(record);
	AUTO_FREE char *jit_path = NULL;
	enum binary_kind kind = BINARY_FILE;

	if (record_cpumode(record) == PERF_RECORD_MISC_KERNEL) {
		apply_kernel_mmap(machine, &mmap);
		return;
	}
	if (record_cpumode(record) == PERF_RECORD_MISC_GUEST_KERNEL)
		return;
	if (mmap_is_anonymous(&mmap)) {
		kind = mmap.executable ? BINARY_JIT : BINARY_MEMORY;
		if (mmap.executable)
			mmap.path = jit_path = format_text(JIT_MAP_PATH, mmap.pid);
	} else if (text_equal(mmap.path, "[vdso]")) {
		kind = BINARY_VDSO;
		mmap.offset = 0;
	}

	struct process *process = machine_get_thread(machine, mmap.pid, mmap.tid)->process;
	/* While we record, the log is still being written: see capture/live_dumps.h. */
	if (jit_dump_is_named(mmap.path) && !machine->catalog->settings.open_held)
		begin_jit_log(machine, process, &mmap);

	struct binary *binary = catalog_get_mapped(machine->catalog, kind, &mmap);
	if (kind == BINARY_JIT || kind == BINARY_MEMORY) {
		map_anonymous(machine, process, mmap, binary);
		return;
	}
	map(machine, process, &mmap, binary);
	const struct mapping *below =
		mmap.offset ? space_find(space_now(process), mmap.start - 1) : NULL;
	if (below && below->listed)
		join_listed(machine, process, space_find(space_now(process), mmap.start), below);
}

static void apply_ksymbol(struct machine *machine, const struct ksymbol_record *symbol)
{
	const struct space *space = value_at(&machine->kernel.spaces, EPOCH_NOW, false);

	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		machine_change(machine, &machine->kernel.spaces,
			       space_unmap(&machine->arena, space, symbol->address,
					   symbol->address + symbol->length));
	else
		map_kernel_part(machine, BINARY_KERNEL_FUNCTION,
				&(struct mmap_fields){ .start = symbol->address,
						       .length = symbol->length,
						       .path = symbol->name });
}

static void list_binary(struct machine *machine, const struct listed_binary *binary)
{
	catalog_list(machine->catalog, binary->path, &binary->id);
	/* A recorder that found the kernel's ELF file lists the kernel under that path. */
	if (binary->cpumode == PERF_RECORD_MISC_KERNEL && *binary->path == '/' &&
	    !strstr(binary->path, ".ko"))
		machine->kernel_path = intern_text(&machine->catalog->pool, binary->path);
}

bool machine_wants(u32 type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK || type == PERF_RECORD_KSYMBOL || type == RECORD_BUILD_ID ||
	       type == RECORD_EVENT_UPDATE;
}

/*
 * An exec leaves the old mappings in place until new ones cover them: samples taken while the
 * kernel loads the program still have the old one's stack. An exit changes nothing, as samples
 * follow it.
 */
void machine_apply(struct machine *machine, const struct record *record)
{
	const struct comm_record *comm = (const void *)record;

	if (!machine_wants(record->type))
		return;
	machine->epoch++;
	if (record->type == PERF_RECORD_COMM) {
		set_comm(machine, comm->pid, comm->tid, comm->comm);
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			apply_exec(machine, machine_get_thread(machine, comm->pid, comm->tid));
	} else if (record->type == PERF_RECORD_FORK) {
		apply_fork(machine, (const void *)record);
	} else if (record->type == PERF_RECORD_KSYMBOL) {
		apply_ksymbol(machine, (const void *)record);
	} else if (record->type == RECORD_EVENT_UPDATE) {
		language_functions_read(&machine->catalog->functions, record);
	} else if (record->type == RECORD_BUILD_ID) {
		struct listed_binary binary =
			listed_binary_from((const void *)record, record->misc);

		list_binary(machine, &binary);
	} else {
		apply_mmap(machine, record);
	}
}

struct machine *machine_new(const struct header *header, struct catalog *catalog)
{
	struct machine *machine = NEW(struct machine);

	machine->header = header;
	machine->catalog = catalog;
	machine->kernel_path = KERNEL_NAME;
	vector_foreach(binary, &header->binaries)
		list_binary(machine, binary);
	set_comm(machine, 0, 0, "swapper");
	return machine;
}

void machine_free(struct machine *machine)
{
	if (!machine)
		return;
	vector_foreach(versions, &machine->histories)
		vector_free(*versions);
	vector_free(&machine->histories);
	vector_free(&machine->jit_logs);
	pair_map_free(&machine->logged_processes);
	pair_map_free(&machine->staying);
	pair_map_free(&machine->threads_by_id);
	arena_free(&machine->arena);
	free(machine);
}

size_t machine_size(const struct machine *machine)
{
	return machine->arena.total - machine->arena.left +
	       machine->histories.count * 4 * sizeof(struct version);
}

u32 machine_epoch(const struct machine *machine)
{
	return machine->epoch;
}

struct scene machine_scene(const struct machine *machine, s32 pid, s32 tid, u32 epoch)
{
	const struct thread *thread = machine_find_thread(machine, tid, epoch),
			    *leader = machine_find_thread(machine, pid, epoch);
	struct scene scene = { .kernel = value_at(&machine->kernel.spaces, epoch, false),
			       .kernel_image = machine->kernel_image,
			       .catalog = machine->catalog };

	if (thread && !is_of_process(thread, pid, tid))
		thread = NULL;
	if (thread) {
		scene.comm = value_at(&thread->comms, epoch, true);
		scene.last_comm = value_at(&thread->comms, EPOCH_NOW, true);
	}
	if (leader)
		scene.process_comm = value_at(&leader->comms, EPOCH_NOW, true);
	if (thread || leader)
		scene.user = value_at(&(thread ?: leader)->process->spaces, epoch, false);
	return scene;
}

void scene_name_by_number(struct scene *scene, s32 tid, struct intern_pool *pool)
{
	if (!scene->comm) {
		AUTO_FREE char *number = format_text(":%d", tid);

		scene->comm = scene->last_comm = intern_text(pool, number);
	}
	scene->process_comm = scene->process_comm ?: scene->last_comm;
}

u8 scene_cpumode_of(const struct scene *scene, u64 address)
{
	const struct binary *kernel = scene->kernel_image;

	if (address_is_made_up(address) || space_find(scene->user, address))
		return PERF_RECORD_MISC_USER;
	if (space_find(scene->kernel, address) ||
	    (kernel && address &&
	     (address >> 63 || (kernel->start && address - kernel->start < kernel->size))))
		return PERF_RECORD_MISC_KERNEL;
	return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

const struct site *scene_site(const struct scene *scene, u8 cpumode, u64 address)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);

	if (mapping)
		return binary_site(mapping->binary, mapping_offset(mapping, address));
	if (address_is_made_up(address) && cpumode == PERF_RECORD_MISC_USER && scene->catalog) {
		struct binary *source = catalog_get_source(scene->catalog, address);

		return source ? binary_site(source, address) : NULL;
	}
	/* The kernel's mapping leaves out its start-up code, so its symbols have the last word. */
	return cpumode == PERF_RECORD_MISC_KERNEL && scene->kernel_image ?
		       binary_site(scene->kernel_image, address) :
		       NULL;
}

const struct site *site_confirm(const struct site *site)
{
	if (!site || site->symbol || site->binary->kind != BINARY_KERNEL)
		return site;
	return site->address - site->binary->start < site->binary->size ? site : NULL;
}

const struct site *scene_resolve(const struct scene *scene, u8 cpumode, u64 address)
{
	const struct site *site = scene_site(scene, cpumode, address);

	if (site)
		binary_resolve(site->binary, 0);
	return site_confirm(site);
}

const char *machine_kernel_function(const struct machine *machine, u64 *address)
{
	struct scene scene = machine_scene(machine, -1, -1, EPOCH_NOW);
	const struct site *site = scene_resolve(&scene, PERF_RECORD_MISC_KERNEL, *address);

	if (!site || !site->symbol)
		return NULL;
	*address -= site->offset;
	return site->symbol->name;
}
