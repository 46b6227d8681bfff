#include "capture/state_records.h"

#include "capture/open_binaries.h"
#include "perfdata/sample.h"
#include "replay/survivors.h"

#include <sys/mman.h>

void state_records_mapping(const struct initial_records *initial, s32 pid,
			   const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	struct mmap2_record record = { .pid = pid,
				       .tid = pid,
				       .start = mapping->start,
				       .length = mapping->end - mapping->start,
				       .offset = mapping->offset,
				       .protection =
					       PROT_READ | (mapping->executable ? PROT_EXEC : 0),
				       .flags = MAP_PRIVATE };
	struct output *out = initial->records;

	record.header.misc =
		PERF_RECORD_MISC_USER | (mapping->executable ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	mmap2_identify(&record, &binary->id, &binary->file);

	size_t start = record_begin(out, PERF_RECORD_MMAP2, record.header.misc);
	output_bytes(out, &record.header + 1, sizeof(record) - sizeof(record.header));
	record_add_text(out, binary->kind == BINARY_JIT ? "//anon" : binary->path);
	sample_id_add(out, initial->event, 0, 0, initial->time);
	record_end(out, start);
}

static void add_thread(void *context, s32 pid, s32 tid, const struct scene *scene)
{
	const struct initial_records *initial = context;
	u32 program = pid == tid ? space_program(scene->user) : 0;

	if (pid > 0 && scene->comm)
		initial_records_name(initial, pid, tid, scene->comm);
	for (const struct mapping *each = pid == tid ? space_next(scene->user, 0) : NULL; each;
	     each = space_next(scene->user, each->end))
		if (each->program == program)
			state_records_mapping(initial, pid, each);
}

static void add_kernel_function(const struct initial_records *initial,
				const struct mapping *mapping)
{
	struct ksymbol_record record = { .address = mapping->start,
					 .length = (u32)(mapping->end - mapping->start),
					 .type = PERF_RECORD_KSYMBOL_TYPE_BPF };
	struct output *out = initial->records;
	size_t start = record_begin(out, PERF_RECORD_KSYMBOL, 0);

	output_bytes(out, &record.header + 1, sizeof(record) - sizeof(record.header));
	record_add_text(out, mapping->binary->path);
	sample_id_add(out, initial->event, 0, 0, 0);
	record_end(out, start);
}

void state_records_make(const struct machine *machine, const struct initial_records *initial)
{
	struct scene scene = machine_scene(machine, -1, -1, EPOCH_NOW);

	if (scene.kernel_image)
		initial_records_kernel(initial);
	for (const struct mapping *each = space_next(scene.kernel, 0); each;
	     each = space_next(scene.kernel, each->end))
		if (each->binary->kind == BINARY_KERNEL_FUNCTION)
			add_kernel_function(initial, each);
	machine_visit_living(machine, add_thread, (void *)initial);
	record_end(initial->records, record_begin(initial->records, RECORD_FINISHED_INIT, 0));
}
