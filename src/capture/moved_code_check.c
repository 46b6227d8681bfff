#include "capture/moved_code_check.h"

#include "base/text.h"
#include "capture/open_binaries.h"
#include "kernel/mappings.h"
#include "perfdata/record.h"
#include "replay/moved_code.h"

static bool is_still_loaded(const struct host *host, const struct mmap_fields *mmap,
			    const struct mapping *code)
{
	SCOPED(process_mappings_free)
	struct process_mappings now = process_mappings_read(host, mmap->pid, mmap->tid);

	if (!now.list.count) {
		process_mappings_free(&now);
		now = process_mappings_read(host, mmap->pid, mmap->pid);
	}
	/* The path has a suffix if the file has been deleted since. */
	vector_foreach(each, &now.list)
		if (each->start <= code->start && code->start < each->end)
			return each->start - each->offset == code->start - code->offset &&
			       text_starts(each->path, code->binary->path);
	return false;
}

static const struct record *as_mapping_of_code(const struct mmap2_record *old,
					       const struct mapping *code, struct output *out)
{
	const char *sample_id = old->path + ROUND_UP(strlen(old->path) + 1, sizeof(u64));
	struct mmap2_record record = *old;

	record.start = code->start;
	record.length = code->end - code->start;
	record.offset = code->offset;
	mmap2_identify(&record, &code->binary->id, &code->binary->file);

	size_t start = record_begin(out, PERF_RECORD_MMAP2, record.header.misc);
	output_bytes(out, &record.header + 1, sizeof(record) - sizeof(record.header));
	record_add_text(out, code->binary->path);
	output_bytes(out, sample_id, (size_t)((const char *)old + old->header.size - sample_id));
	record_end(out, start);
	return (const struct record *)(out->data + start);
}

const struct record *moved_code_check(const struct machine *machine, const struct catalog *catalog,
				      const struct record *record, struct output *out)
{
	if (record->type != PERF_RECORD_MMAP2)
		return record;
	struct mmap_fields mmap = record_mmap_fields(record);
	if (!mmap_is_anonymous(&mmap))
		return record;

	const struct space *space = machine_scene(machine, mmap.pid, mmap.tid, EPOCH_NOW).user;
	u64 end = mmap.start + mmap.length;
	struct mapping code;

	for (const struct mapping *each = space_next(space, mmap.start); each && each->start < end;
	     each = space_next(space, each->end))
		if (code_in_range(each, mmap.start, end, &code) &&
		    is_still_loaded(&catalog->settings.host, &mmap, &code))
			return as_mapping_of_code((const void *)record, &code, out);
	return record;
}
