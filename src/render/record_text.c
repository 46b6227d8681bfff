#include "render/record_text.h"

#include "base/text.h"

#include <sys/mman.h>

static void print_mmap(struct output *out, const struct record *record)
{
	struct mmap_fields fields = record_mmap_fields(record);
	const struct mmap2_record *mmap = (const void *)record;

	output_printf(out, " %d/%d: [%#llx(%#llx) @ %#llx", fields.pid, fields.tid, fields.start,
		      fields.length, fields.offset);
	if (record->type == PERF_RECORD_MMAP) {
		output_printf(out, "]: %c ", fields.executable ? 'x' : 'r');
	} else {
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			output_printf(out, " <%s>", build_id_text(&fields.build_id).text);
		else
			output_printf(out, " %02x:%02x %llu %llu", mmap->major, mmap->minor,
				      mmap->inode, mmap->generation);
		output_printf(out, "]: %c%c%c%c ", mmap->protection & PROT_READ ? 'r' : '-',
			      mmap->protection & PROT_WRITE ? 'w' : '-',
			      fields.executable ? 'x' : '-', mmap->flags & MAP_SHARED ? 's' : 'p');
	}
	output_printable(out, fields.path);
}

static void print_switch(struct output *out, const struct record *record)
{
	const struct thread_record *other = (const void *)record;
	bool leaving = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	output_printf(out, " %-11s",
		      !leaving						 ? "IN" :
		      record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "OUT preempt" :
									   "OUT");
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		output_printf(out, "  %s pid/tid: %5d/%-5d", leaving ? "next" : "prev", other->pid,
			      other->tid);
}

static void print_namespaces(struct output *out, struct cursor body)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	s32 pid = (s32)cursor_u32(&body), tid = (s32)cursor_u32(&body);
	u64 count = cursor_u64(&body);

	output_printf(out, " %d/%d - nr_namespaces: %llu\n\t\t[", pid, tid, count);
	for (u64 i = 0; i < count && body.left; i++) {
		u64 device = cursor_u64(&body), inode = cursor_u64(&body);

		output_printf(out, "%s%llu/%s: %llu/%#llx%s", i && i % 4 == 0 ? "\n\t\t " : "", i,
			      i < ARRAY_SIZE(names) ? names[i] : "UNKNOWN", device, inode,
			      i + 1 < count ? ", " : "");
	}
	output_char(out, ']');
}

static void print_code_bytes(struct output *out, const char *age, struct cursor bytes)
{
	for (size_t i = 0; i < bytes.left; i++) {
		if (i % 16 == 0)
			output_printf(out, "\n            %s bytes:", age);
		output_printf(out, " %02x", bytes.at[i]);
	}
}

static void print_text_poke(struct output *out, struct cursor body, const struct scene *scene)
{
	u64 address = cursor_u64(&body);
	u16 old_size = cursor_u16(&body), new_size = cursor_u16(&body);
	const struct site *site = scene_resolve(scene, PERF_RECORD_MISC_KERNEL, address);

	output_printf(out, " %llx ", address);
	if (site && site->symbol)
		output_printf(out, "%s+0x%llx", site->symbol->name, site->offset);
	output_printf(out, " old len %u new len %u", old_size, new_size);
	print_code_bytes(out, "Old", cursor_part(&body, old_size));
	print_code_bytes(out, "New", cursor_part(&body, new_size));
}

static void print_task_record(struct output *out, const struct record *record)
{
	const struct comm_record *comm = (const void *)record;
	const struct task_record *task = (const void *)record;

	if (record->type != PERF_RECORD_COMM) {
		output_printf(out, "(%d:%d):(%d:%d)", task->pid, task->tid, task->parent_pid,
			      task->parent_tid);
		return;
	}
	output_text(out, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
	output_printable(out, comm->comm);
	output_printf(out, ":%d/%d", comm->pid, comm->tid);
}

static void print_kernel_code_record(struct output *out, const struct record *record,
				     struct cursor body)
{
	const struct ksymbol_record *symbol = (const void *)record;

	if (record->type == PERF_RECORD_KSYMBOL) {
		output_printf(out, " addr %llx len %u type %u flags 0x%x name ", symbol->address,
			      symbol->length, symbol->type, symbol->flags);
		output_printable(out, symbol->name);
		return;
	}
	u16 type = cursor_u16(&body), flags = cursor_u16(&body);
	output_printf(out, " type %u, flags %u, id %u", type, flags, cursor_u32(&body));
}

static void print_aux(struct output *out, const struct record *record)
{
	u64 flags = record_word(record, 2);

	output_printf(out, " offset: %#llx size: %#llx flags: %#llx [%s%s%s]",
		      record_word(record, 0), record_word(record, 1), flags,
		      flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
		      flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "",
		      flags & PERF_AUX_FLAG_PARTIAL ? "P" : "");
}

void record_print(struct output *out, const struct record *record, const struct scene *scene)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);
	const struct thread_record *thread = (const void *)record;

	output_printf(out, "PERF_RECORD_%s", record_type_name(record->type) ?: "UNKNOWN");
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		print_mmap(out, record);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		print_task_record(out, record);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		print_switch(out, record);
		break;
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_BPF_EVENT:
		print_kernel_code_record(out, record, body);
		break;
	case PERF_RECORD_NAMESPACES:
		print_namespaces(out, body);
		break;
	case PERF_RECORD_TEXT_POKE:
		print_text_poke(out, body, scene);
		break;
	case PERF_RECORD_AUX:
		print_aux(out, record);
		break;
	case PERF_RECORD_LOST:
		output_printf(out, " lost %llu", record_word(record, 1));
		break;
	case PERF_RECORD_ITRACE_START:
		output_printf(out, " pid: %d tid: %d", thread->pid, thread->tid);
		break;
	case PERF_RECORD_CGROUP:
		output_printf(out, " cgroup: %llu ", cursor_u64(&body));
		output_printable(out, (const char *)body.at);
		break;
	default:
		break;
	}
	output_char(out, '\n');
}

const char *register_name(const char *arch, u32 bit)
{
	static const char *const x86[] = {
		"AX", "BX", "CX", "DX", "SI", "DI", "BP",  "SP",  "IP",	 "FLAGS", "CS",	 "SS",
		"DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",	  "R14", "R15"
	};
	static const char *const arm64[] = { "x0",  "x1",  "x2",  "x3",	 "x4",	"x5",  "x6",
					     "x7",  "x8",  "x9",  "x10", "x11", "x12", "x13",
					     "x14", "x15", "x16", "x17", "x18", "x19", "x20",
					     "x21", "x22", "x23", "x24", "x25", "x26", "x27",
					     "x28", "x29", "lr",  "sp",	 "pc" };

	if (arch && (text_equal(arch, "aarch64") || text_equal(arch, "arm64")))
		return bit < ARRAY_SIZE(arm64) ? arm64[bit] : "unknown";
	return (!arch || strstr(arch, "86")) && bit < ARRAY_SIZE(x86) ? x86[bit] : "unknown";
}

void registers_print(struct output *out, const struct header *header,
		     const struct sample_registers *registers)
{
	const raw_u64 *value = registers->values;

	for (u32 bit = 0; value && bit < 64; bit++)
		if (registers->mask & BIT(bit))
			output_printf(out, "%5s:0x%llx ",
				      register_name(header_text(header, FEATURE_ARCH), bit),
				      *value++);
}
