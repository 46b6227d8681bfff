#include "kernel/initial_records.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/mappings.h"
#include "perfdata/sample.h"

#include <sys/mman.h>
#include <sys/utsname.h>

static void end_record(const struct initial_records *initial, size_t start)
{
	sample_id_add(initial->records, initial->event, 0, 0, initial->time);
	record_end(initial->records, start);
}

static void add_kernel_mapping(const struct initial_records *initial, u64 address, u64 size,
			       u64 offset, const char *path)
{
	struct output *out = initial->records;
	size_t start = record_begin(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	output_u32(out, (u32)-1);
	output_u32(out, 0);
	output_u64(out, address);
	output_u64(out, size);
	output_u64(out, offset);
	record_add_text(out, path);
	end_record(initial, start);
}

/* A module's file from modules.dep, where a dash may stand for an underscore; else "[name]". */
static char *module_path(const char *directory, const char *dependencies, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = dependencies; line && *line;
	     line += strcspn(line, "\n"), line += !!*line) {
		size_t path_length = strcspn(line, ":\n"), same = 0;
		const char *slash = memrchr(line, '/', path_length),
			   *file = slash ? slash + 1 : line;

		while (same < length &&
		       (file[same] == name[same] || (file[same] == '-' && name[same] == '_')))
			same++;
		if (same == length && text_starts(file + length, ".ko"))
			return format_text("%s/%.*s", directory, (int)path_length, line);
	}
	return format_text("[%s]", name);
}

static void add_modules(const struct initial_records *initial)
{
	SCOPED(free_scoped) module_vector modules = { 0 };
	struct utsname system;

	host_modules(initial->host, &modules);
	if (!modules.count || uname(&system))
		return;
	AUTO_FREE char *directory = format_text("/lib/modules/%s", system.release);
	AUTO_FREE char *dependencies = file_read_value("%s/modules.dep", directory);
	vector_foreach(module, &modules) {
		AUTO_FREE char *path = module_path(directory, dependencies, module->name);
		struct build_id id = host_module_build_id(initial->host, module->name);
		u64 size = module->size;

		/* The size counts the module's data too, which newer kernels keep elsewhere. */
		vector_foreach(other, &modules)
			if (other->start > module->start)
				size = MIN(size, other->start - module->start);
		if (id.size)
			record_add_build_id(initial->records, &id, path, PERF_RECORD_MISC_KERNEL);
		add_kernel_mapping(initial, module->start, size, 0, path);
	}
}

bool initial_records_kernel(const struct initial_records *initial)
{
	struct build_id id = host_kernel_build_id(initial->host);
	const char *symbol;
	u64 start, end;

	if (!host_kernel_text(initial->host, &start, &end, &symbol))
		return false;
	AUTO_FREE char *name = format_text(KERNEL_NAME "%s", symbol);
	if (id.size)
		record_add_build_id(initial->records, &id, KERNEL_NAME, PERF_RECORD_MISC_KERNEL);
	add_kernel_mapping(initial, start, end - start, start, name);
	add_modules(initial);
	return true;
}

void initial_records_name(const struct initial_records *initial, int pid, int tid, const char *comm)
{
	size_t start = record_begin(initial->records, PERF_RECORD_COMM, 0);

	output_bytes(initial->records, (s32[]){ pid, tid }, 2 * sizeof(s32));
	record_add_text(initial->records, comm);
	end_record(initial, start);
}

static void add_thread(const struct initial_records *initial, int pid, int tid, int parent)
{
	AUTO_FREE char *path = format_text("%s/%d/task/%d/comm", initial->host->procfs, pid, tid);
	size_t length;
	AUTO_FREE char *comm = file_read(path, &length);
	struct output *out = initial->records;

	if (!comm || !length)
		return;
	/* The kernel's own records hold 15 characters, and a line end follows the name here. */
	comm[MIN(length - 1, 15)] = '\0';
	/* The flag tells readers not to copy the parent's mappings: the thread's own follow. */
	size_t start = record_begin(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
	output_bytes(out, (s32[]){ pid, parent, tid, parent }, 4 * sizeof(s32));
	output_u64(out, 0);
	end_record(initial, start);
	initial_records_name(initial, pid, tid, comm);
	if (initial->event->attr.namespaces)
		initial_records_namespaces(initial, pid, tid);
}

static void add_mapping(const struct initial_records *initial, int pid,
			const struct process_mapping *mapping)
{
	struct mmap2_record record = { .pid = pid,
				       .tid = pid,
				       .start = mapping->start,
				       .length = mapping->end - mapping->start,
				       .offset = mapping->offset,
				       .major = mapping->major,
				       .minor = mapping->minor,
				       .inode = mapping->inode,
				       .protection = mapping->protection,
				       .flags = mapping->flags };
	struct output *out = initial->records;
	bool code = record.protection & PROT_EXEC;
	if (!code && !(initial->event->attr.mmap_data && record.protection & PROT_READ))
		return;
	size_t start =
		record_begin(out, PERF_RECORD_MMAP2,
			     PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
	output_bytes(out, &record.header + 1, sizeof(record) - sizeof(record.header));
	record_add_text(out, mapping->path);
	end_record(initial, start);
}

void initial_records_process(const struct initial_records *initial, int pid)
{
	AUTO_FREE char *tasks = format_text("%s/%d/task", initial->host->procfs, pid);
	SCOPED(free_scoped) int_vector tids = { 0 };
	SCOPED(process_mappings_free) struct process_mappings mappings = { 0 };
	int parent = procfs_status_number(initial->host, pid, "PPid");

	add_thread(initial, pid, pid, MAX(parent, 0));
	procfs_list_ids(tasks, &tids);
	vector_foreach(tid, &tids) {
		if (*tid != pid)
			add_thread(initial, pid, *tid, pid);
		/* A first thread that has ended shows no mappings. */
		if (!initial->skips_mappings && !mappings.list.count) {
			process_mappings_free(&mappings);
			mappings = process_mappings_read(initial->host, pid, *tid);
		}
	}
	vector_foreach(mapping, &mappings.list)
		add_mapping(initial, pid, mapping);
}

void initial_records_target(const struct initial_records *initial, const struct target *target)
{
	SCOPED(free_scoped) int_vector pids = { 0 };

	if (target->whole_cpus)
		procfs_list_ids(initial->host->procfs, &pids);
	vector_foreach(thread, &target->threads)
		if (thread->pid > 0 && (!pids.count || *vector_last(&pids) != thread->pid))
			vector_add(&pids, thread->pid);
	vector_foreach(pid, &pids)
		initial_records_process(initial, *pid);
}
