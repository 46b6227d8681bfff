#include "capture/probed_code.h"

#include "base/text.h"
#include "binary/files.h"
#include "perfdata/hidden_frames.h"
#include "replay/pairing.h"

#define SLOT_SIZE 128
#define LONGEST_INSTRUCTION 15
#define PUSH 0x50
#define UPPER_REGISTERS 0x41
/* Their places among USER_REGISTERS. */
enum { STACK_POINTER = 7, PROGRAM_COUNTER = 8, BOTH_AND_EARLIER = 0x1ff };

/* The probe that a thread has met last, until it is seen elsewhere. */
struct last_hit {
	struct paired_thread paired;
	u64 address, stack_pointer;
};

struct probed_code {
	const selector_vector *selectors;
	struct pairing threads;
};

struct probed_code *probed_code_new(UNUSED const struct capture_options *options)
{
#if defined(__x86_64__)
	if (options->span) {
		struct probed_code *code = NEW(struct probed_code);

		*code = (struct probed_code){ options->selectors, { sizeof(struct last_hit) } };
		return code;
	}
#endif
	return NULL;
}

void probed_code_free(struct probed_code *code)
{
	if (code)
		pairing_free(&code->threads);
	free(code);
}

void probed_code_follow(struct probed_code *code, const struct record *record)
{
	const struct task_record *task = (const void *)record;

	if (record->type == PERF_RECORD_LOST)
		vector_foreach(thread, &code->threads.threads)
			((struct last_hit *)*thread)->address = 0;
	if (record->type != PERF_RECORD_EXIT)
		return;

	struct paired_thread *ended = pairing_find(&code->threads, task->tid);
	if (ended)
		pairing_exit(&code->threads, ended, task->time);
	pairing_forget(&code->threads, task->time);
}

static bool has_probe_at(const struct probed_code *code, const struct mapping *mapping, u64 address)
{
	vector_foreach(selector, code->selectors)
		if (selector->span_role &&
		    selector->attr.probe_offset == mapping_offset(mapping, address))
			return true;
	return false;
}

static bool is_in_trap(const struct sample *sample, const struct scene *scene)
{
	u64 end = sample_kernel_words(sample);
	const struct site *entry =
		end > 1 ? scene_resolve(scene, PERF_RECORD_MISC_KERNEL, sample->chain[end - 1]) :
			  NULL;
	return entry && entry->symbol && text_ends(entry->symbol->name, "int3");
}

/* The first slot is for the kernel's return probes, which are never ours. */
static u64 address_from_slot(const struct last_hit *hit, const struct mapping *page, u64 address,
			     u64 stack_pointer)
{
	u64 done = address % SLOT_SIZE;
	bool is_ours = hit->address && address - page->start >= SLOT_SIZE &&
		       (done ? done <= LONGEST_INSTRUCTION : stack_pointer == hit->stack_pointer);

	return is_ours ? hit->address + done : address;
}

/* Of the instruction at a probe; 0 if it is no push of a register. */
static u64 push_size(const struct mapping *mapping, u64 address)
{
	const struct image *image = binary_executable(mapping->binary);
	u8 code[2];

	if (!image || !image_read(image, mapping_offset(mapping, address), code, sizeof(code)))
		return 0;

	bool has_prefix = code[0] == UPPER_REGISTERS;
	return (code[has_prefix] & ~7) == PUSH ? 1U + has_prefix : 0;
}

static u64 true_address(const struct probed_code *code, const struct last_hit *hit,
			const struct sample *sample, const struct scene *scene)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	u64 address = registers->values[PROGRAM_COUNTER],
	    stack_pointer = registers->values[STACK_POINTER];
	u64 word = registers->abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(u32) : sizeof(u64);
	const struct mapping *mapping = space_find(scene->user, address);

	if (!mapping)
		return address;
	if (text_equal(mapping->binary->path, PROBE_PAGE_PATH))
		return address_from_slot(hit, mapping, address, stack_pointer);

	/* The kernel carries out a push by itself, and moves the stack pointer first. */
	u64 pushed = address - hit->address <= 1 && stack_pointer == hit->stack_pointer - word ?
			     push_size(mapping, hit->address) :
			     0;
	if (pushed)
		return hit->address + pushed;
	return address - (has_probe_at(code, mapping, address - 1) && is_in_trap(sample, scene));
}

void probed_code_mend(struct probed_code *code, struct sample *sample, const struct scene *scene)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	raw_u64 *values = (raw_u64 *)registers->values;
	u32 event = sample->event->index;

	if (!values || !scene->comm || sample->tid <= 0)
		return;

	struct last_hit *hit = pairing_thread(&code->threads, sample->tid);
	if (event < code->selectors->count && code->selectors->items[event].span_role) {
		*hit = (struct last_hit){ { sample->tid }, sample->ip, *values };
		return;
	}
	if (~registers->mask & BOTH_AND_EARLIER)
		return;

	u64 address = true_address(code, hit, sample, scene);
	if (address != values[PROGRAM_COUNTER] && sample->cpumode == PERF_RECORD_MISC_USER &&
	    sample_has(sample, PERF_SAMPLE_IP))
		((raw_u64 *)(sample->record + 1))[sample_has(sample, PERF_SAMPLE_IDENTIFIER)] =
			sample->ip = address;
	values[PROGRAM_COUNTER] = address;
	if (address - hit->address > LONGEST_INSTRUCTION)
		hit->address = 0;
}
