#include "perfdata/record.h"

#include "base/text.h"

#include <sys/mman.h>

static const struct {
	const char *name, *layout;
} types[RECORD_TYPE_COUNT] = {
	[PERF_RECORD_MMAP] = { "MMAP", "44888t" },
	[PERF_RECORD_LOST] = { "LOST", "88" },
	[PERF_RECORD_COMM] = { "COMM", "44t" },
	[PERF_RECORD_EXIT] = { "EXIT", "4444" },
	[PERF_RECORD_THROTTLE] = { "THROTTLE", "888" },
	[PERF_RECORD_UNTHROTTLE] = { "UNTHROTTLE", "888" },
	[PERF_RECORD_FORK] = { "FORK", "4444" },
	[PERF_RECORD_READ] = { "READ", "448*" },
	[PERF_RECORD_SAMPLE] = { "SAMPLE", "" },
	[PERF_RECORD_MMAP2] = { "MMAP2", "44888448844t" },
	[PERF_RECORD_AUX] = { "AUX", "888" },
	[PERF_RECORD_ITRACE_START] = { "ITRACE_START", "44" },
	[PERF_RECORD_LOST_SAMPLES] = { "LOST_SAMPLES", "8" },
	[PERF_RECORD_SWITCH] = { "SWITCH", "" },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { "SWITCH_CPU_WIDE", "44" },
	[PERF_RECORD_NAMESPACES] = { "NAMESPACES", "448*" },
	[PERF_RECORD_KSYMBOL] = { "KSYMBOL", "8422t" },
	[PERF_RECORD_BPF_EVENT] = { "BPF_EVENT", "224b" },
	[PERF_RECORD_CGROUP] = { "CGROUP", "8t" },
	[PERF_RECORD_TEXT_POKE] = { "TEXT_POKE", "822" },
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = { "AUX_OUTPUT_HW_ID", "8" },
	[RECORD_CALLCHAIN_DEFERRED] = { "CALLCHAIN_DEFERRED", "88*" },
	[RECORD_ATTR] = { "ATTR", "" },
	[RECORD_EVENT_TYPE] = { "EVENT_TYPE", "8" },
	[RECORD_TRACING_DATA] = { "TRACING_DATA", "4" },
	[RECORD_BUILD_ID] = { "BUILD_ID", "4bbbt" },
	[RECORD_FINISHED_ROUND] = { "FINISHED_ROUND", "" },
	[RECORD_ID_INDEX] = { "ID_INDEX", "8*" },
	[RECORD_AUXTRACE_INFO] = { "AUXTRACE_INFO", "44*" },
	[RECORD_AUXTRACE] = { "AUXTRACE", "888444" },
	[RECORD_AUXTRACE_ERROR] = { "AUXTRACE_ERROR", "4444448" },
	[RECORD_THREAD_MAP] = { "THREAD_MAP", "8" },
	[RECORD_CPU_MAP] = { "CPU_MAP", "22" },
	[RECORD_STAT_CONFIG] = { "STAT_CONFIG", "8*" },
	[RECORD_STAT] = { "STAT", "844888" },
	[RECORD_STAT_ROUND] = { "STAT_ROUND", "88" },
	[RECORD_EVENT_UPDATE] = { "EVENT_UPDATE", "88" },
	[RECORD_TIME_CONV] = { "TIME_CONV", "888" },
	[RECORD_FEATURE] = { "FEATURE", "8" },
	[RECORD_COMPRESSED] = { "COMPRESSED", "" },
	[RECORD_FINISHED_INIT] = { "FINISHED_INIT", "" },
	[RECORD_COMPRESSED2] = { "COMPRESSED2", "8" },
};

const char *const state_names[STATE_COUNT] = { "running", "blocked", "waiting" };

const char *record_type_name(u32 type)
{
	return type < RECORD_TYPE_COUNT ? types[type].name : NULL;
}

const char *record_layout(const struct record *record)
{
	if (record->type == PERF_RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		return "44888bbb44t";
	if (record_is_update(record, UPDATE_MISSED))
		return "888888";
	if (record_is_update(record, UPDATE_THINNED))
		return "888";
	if (record_is_update(record, UPDATE_FUNCTION))
		return "8888t";
	if (record_is_update(record, UPDATE_HEAP))
		return "8888*";
	if (record_is_update(record, UPDATE_WAIT))
		return "8888888*";
	if (record_is_update(record, UPDATE_SPANS))
		return "88*";
	if (record_is_update(record, UPDATE_NOTE) || record_is_update(record, UPDATE_SPAN_NAME))
		return "88t";
	return record_type_name(record->type) ? types[record->type].layout : "";
}

const char *record_fault(const struct record *record)
{
	size_t at = sizeof(*record);

	for (const char *field = record_layout(record); *field && *field != '*'; field++) {
		if (*field == 't')
			return memchr((const u8 *)record + at, 0, record->size - at) ?
				       NULL :
				       "its name has no end";
		at += *field == 'b' ? 8 : (size_t)(*field - '0');
		if (at > record->size)
			return "it is too short for its type";
	}
	return NULL;
}

struct mmap_fields record_mmap_fields(const struct record *record)
{
	const struct mmap_record *old = (const void *)record;
	const struct mmap2_record *new = (const void *)record;
	struct mmap_fields fields = {
		.pid = old->pid,
		.tid = old->tid,
		.start = old->start,
		.length = old->length,
		.offset = old->offset,
		.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
		.path = old->path,
	};

	if (record->type == PERF_RECORD_MMAP)
		return fields;
	fields.executable = new->protection &PROT_EXEC;
	fields.path = new->path;
	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		fields.build_id = build_id_from(new->build_id, new->build_id_size);
	else
		fields.file = (struct file_identity){ new->major, new->minor, new->inode,
						      new->generation };
	return fields;
}

bool mmap_is_anonymous(const struct mmap_fields *mmap)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "[stack",
						"[heap]", "/SYSV",     "[anon:" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts(mmap->path, prefixes[i]))
			return true;
	return false;
}

size_t record_begin(struct output *out, u32 type, u16 misc)
{
	struct record header = { .type = type, .misc = misc };

	output_bytes(out, &header, sizeof(header));
	return out->length - sizeof(header);
}

void record_add_text(struct output *out, const char *text)
{
	size_t length = strlen(text);

	output_bytes(out, text, length);
	output_repeat(out, 0, (s64)(ROUND_UP(length + 1, 8) - length));
}

void record_end(struct output *out, size_t start)
{
	size_t size = out->length - start;

	output_repeat(out, 0, (s64)(ROUND_UP(size, 8) - size));
	((struct record *)(out->data + start))->size = (u16)(out->length - start);
}

void record_add_build_id(struct output *out, const struct build_id *id, const char *path,
			 u8 cpumode)
{
	size_t start = record_begin(out, RECORD_BUILD_ID, cpumode | MISC_BUILD_ID_SIZE);

	output_u32(out, (u32)-1); /* the host, not a guest */
	output_bytes(out, id->bytes, BUILD_ID_MAX);
	output_char(out, (char)id->size);
	output_repeat(out, 0, 3);
	record_add_text(out, path);
	record_end(out, start);
}

size_t record_begin_update(struct output *out, u64 kind, u64 id)
{
	size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);

	output_u64(out, kind);
	output_u64(out, id);
	return start;
}
