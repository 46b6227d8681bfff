/* The programs that run in the kernel. messages.h says what they send. */
#include "capture/bpf/kernel_types.h"
#include "capture/bpf/messages.h"
#include "capture/bpf/probing.h"
#include "capture/preload/bells.h"

#define FIRST_GUESS (256 * 1024ULL)
/* So many are copied as fast as it can be found out that fewer would do. */
#define FEW_BYTES (3 * MIRROR_PAGE)
#define MOST_ZONES 4096
#define LEAST_GOROUTINE_STACK 2048
/* The registers that lie between a signal's frame and the top of its stack take up to this. */
#define SIGNAL_FRAME_REACH (16 * 1024U)

/* Copying may take one part in so many of a CPU's time, and be so far ahead of that. */
#define TIME_SHARE 2
#define TIME_AHEAD 30000000
/* If a copy seems to take longer, the whole virtual machine has stood still. */
#define LONGEST_COPY 1000000
#define HURRIED_PAGES 16
/* Each page may be read among others, and then alone. There are two runs. */
#define MOST_READINGS (MIRROR_SLOTS + MIRROR_SLOTS / PAGES_AT_ONCE + 2)

/* Only the values of such a map start at a cache line. */
#define ALIGNED_VALUES BPF_F_MMAPABLE

/* The kernel lets only programs under a licence like its own read a process's memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

struct page {
	__u64 parts[PAGE_PARTS][PART_WORDS];
};

/* The recorder sets the sizes of these four, from the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct copier_state);
	__uint(map_flags, ALIGNED_VALUES);
} states SEC(".maps");

/* The messages for which a ring had no room. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
} failures SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct page);
	__uint(map_flags, ALIGNED_VALUES);
} mirrors SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MOST_ZONES);
	__type(key, struct stack_zone);
	__type(value, __u64);
} reaches SEC(".maps");

static __always_inline struct copier_state *own_state(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&states, &cpu);
}

static __always_inline struct page *own_slot(__u32 slot)
{
	__u32 index = bpf_get_smp_processor_id() * MIRROR_SLOTS + slot;

	return bpf_map_lookup_elem(&mirrors, &index);
}

/* 1 or 0. It does not branch, or the verifier would follow every combination of parts. */
static __always_inline __u64 part_differs(const __u64 *now, const __u64 *old)
{
	__u64 even = 0, odd = 0;

	/* The compiler would merge the two sums, and each step would wait for the one before. */
#pragma unroll
	for (__u32 i = 0; i < PART_WORDS; i += 2) {
		even |= now[i] ^ old[i];
		odd |= now[i + 1] ^ old[i + 1];
		asm volatile("" : "+r"(even), "+r"(odd));
	}

	__u64 differences = even | odd;
	__u64 negative = -differences;
	asm volatile("" : "+r"(negative));
	return (differences | negative) >> 63;
}

/* Functions that are not static are verified once, not anew for each turn of a caller's loop. */

/* Of the pages of a reading, which go into the slots from `slot` on, finds the first that differs
 * from its slot, beginning with `page`. Returns its number times 65536, plus a bit for each part
 * that differs; or 0. The first page has been read only from `first_part` on. */
__noinline int find_change(__u32 slot, __u32 page, __u32 pages, __u32 first_part)
{
	const struct copier_state *state = own_state();

	for (__u32 turn = 0; state && turn < PAGES_AT_ONCE && page < pages; turn++, page++) {
		const struct page *now =
			(const void *)state->reading + page % PAGES_AT_ONCE * MIRROR_PAGE;
		const struct page *old = own_slot((slot + page) % MIRROR_SLOTS);
		__u64 changed = 0;

		if (!old)
			break;
		/* Older verifiers cannot follow a loop that starts where the reading did. */
		for (__u64 part = 0; part < PAGE_PARTS; part++)
			changed |= part_differs(now->parts[part], old->parts[part]) << part;
		changed &= -(1ULL << (page ? 0 : first_part % PAGE_PARTS));
		if (changed)
			return (int)(page << PAGE_PARTS | changed);
	}
	return 0;
}

static __always_inline bool send(struct bpf_perf_event_data *context, void *message, __u64 size)
{
	if (!bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, message, size))
		return true;

	__u32 cpu = bpf_get_smp_processor_id();
	__u64 *count = bpf_map_lookup_elem(&failures, &cpu);
	if (count)
		++*count;
	return false;
}

/* A call to the kernel would take longer. */
static __always_inline void copy_part(__u64 *to, const __u64 *from)
{
#pragma unroll
	for (__u32 i = 0; i < PART_WORDS; i++)
		to[i] = from[i];
}

/* Sends the parts that wait, and puts them in their slots. If the ring is full they are dropped,
 * and the layout ends before the first of them. */
__noinline int send_waiting(struct bpf_perf_event_data *context, int with_layout)
{
	struct copier_state *state = own_state();

	if (!state)
		return false;

	struct layout_message *layout = &state->layout;
	__u64 count = state->waiting_count;
	/* The verifier must see the bound on the very register. */
	asm volatile("" : "+r"(count));
	if (count > MOST_WAITING_PARTS)
		return false;
	state->waiting_count = 0;

	__u64 size = count * sizeof(struct part_message);
	if (!(with_layout ? send(context, layout, sizeof(*layout) + size) :
			    send(context, state->waiting, size))) {
		layout->pages_done =
			(state->waiting->head.place / PAGE_PARTS - layout->head.place) %
			MIRROR_SLOTS;
		layout->bound = BOUND_ROOM;
		return false;
	}
	for (__u32 i = 0; i < MOST_WAITING_PARTS && i < count; i++) {
		const struct part_message *part = &state->waiting[i];
		struct page *page = own_slot(part->head.place / PAGE_PARTS);

		if (page)
			copy_part(page->parts[part->head.place % PAGE_PARTS], part->words);
	}
	return true;
}

/* Has those parts of a page of the reading wait to be sent. False if the ring is full. */
__noinline int add_parts(struct bpf_perf_event_data *context, __u32 page, __u32 slot, __u32 changed)
{
	struct copier_state *state = own_state();

	if (!state)
		return false;

	const struct page *now = (const void *)state->reading + page % PAGES_AT_ONCE * MIRROR_PAGE;
	for (__u32 number = 0; number < PAGE_PARTS; number++) {
		if (!(changed >> number & 1))
			continue;
		if (state->waiting_count == MOST_WAITING_PARTS && !send_waiting(context, false))
			return false;

		struct part_message *part =
			&state->waiting[state->waiting_count++ % MOST_WAITING_PARTS];
		part->head = (struct message){ MESSAGE_MARK, MESSAGE_PART,
					       (__u16)(slot * PAGE_PARTS + number) };
		copy_part(part->words, now->parts[number]);
	}
	return true;
}

/* Deals with so many pages of one run of the layout, counted through both. False if any of
 * them cannot be read. */
__noinline int mirror_pages(struct bpf_perf_event_data *context, __u32 number, __u32 pages)
{
	struct copier_state *state = own_state();

	if (!state)
		return false;

	const struct layout_message *layout = &state->layout;
	__u32 slot = layout->head.place + number;
	__u64 address =
		number < layout->runs[0].pages ?
			layout->runs[0].start + number * MIRROR_PAGE :
			layout->runs[1].start + (number - layout->runs[0].pages) * MIRROR_PAGE;
	bool starts_run = !number || number == layout->runs[0].pages;
	__u64 skipped = starts_run ? address & (MIRROR_PAGE - MIRROR_PART) : 0;
	__u64 size = pages * MIRROR_PAGE - skipped;

	/* The verifier must see the bounds on the very registers. */
	asm volatile("" : "+r"(size), "+r"(skipped));
	if (size > PAGES_AT_ONCE * MIRROR_PAGE ||
	    bpf_probe_read_user(state->reading + skipped, (__u32)size,
				(void *)((address & -MIRROR_PAGE) + skipped)))
		return false;
	for (__u32 turn = 0, page = 0; turn < PAGES_AT_ONCE && page < pages; turn++, page++) {
		__u32 change =
			(__u32)find_change(slot, page, pages, (__u32)(skipped / MIRROR_PART));

		page = change >> PAGE_PARTS;
		if (!change || !add_parts(context, page, (slot + page) % MIRROR_SLOTS, change))
			break;
	}
	return true;
}

/* Deals with the next few pages of the layout. False if there are no more, or the ring is full. */
__noinline int mirror_more(struct bpf_perf_event_data *context)
{
	struct copier_state *state = own_state();

	if (!state)
		return false;

	struct layout_message *layout = &state->layout;
	__u64 number = layout->pages_done, end = layout->runs[0].pages;
	end += number < end ? 0 : layout->runs[1].pages;
	if (number >= end)
		return false;

	__u64 pages = number < state->doubtful_until ? 1 :
		      end - number < PAGES_AT_ONCE   ? end - number :
						       PAGES_AT_ONCE;
	layout->pages_done += pages;
	if (mirror_pages(context, (__u32)number, (__u32)pages))
		return layout->bound != BOUND_ROOM &&
		       layout->pages_done < layout->runs[0].pages + layout->runs[1].pages;
	if (pages > 1) {
		layout->pages_done = (__u32)number;
		state->doubtful_until = (__u32)(number + pages);
		return true;
	}

	__u64 slot = (layout->head.place + number) % MIRROR_SLOTS;
	layout->missing[slot / 64] |= 1ULL << slot % 64;
	/* A hole mostly goes on. */
	state->doubtful_until = (__u32)number + PAGES_AT_ONCE;
	return true;
}

/* Go keeps the bounds of the running goroutine's stack at the start of its description. */
static __always_inline __u64 top_of_goroutine(const struct task_struct *task, __u64 goroutine,
					      __u64 pointer)
{
	__u64 bounds[2] = { 0 }, current = 0;

	/* In another language the register may point anywhere, even at a device. */
#if defined(FOR_aarch64)
	current = task->THREAD_POINTER ? 0 : goroutine;
#else
	bpf_probe_read_user(&current, sizeof(current),
			    (void *)task->THREAD_POINTER - sizeof(current));
#endif
	if (!current || current != goroutine ||
	    bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine))
		return 0;

	__u64 size = bounds[1] - bounds[0];
	return pointer - bounds[0] < size && size >= LEAST_GOROUTINE_STACK && !(size & (size - 1)) ?
		       bounds[1] :
		       0;
}

/* How many bytes from a stack pointer on are worth copying. It also sets the layout's bound. */
__noinline int measure_stack(__u64 pointer, __u64 goroutine)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct copier_state *state = own_state();
	__u64 size = task->mm->start_stack - pointer;

	if (!state)
		return 0;
	state->layout.bound = BOUND_KNOWN;
	if (size < MOST_STACK)
		return (int)size + 1;

	/* glibc and musl put a thread's control block just above its stack. */
	__u64 to_block = task->THREAD_POINTER - pointer;
	size = to_block < FEW_BYTES ? 0 : top_of_goroutine(task, goroutine, pointer);
	if (size)
		return (int)(size - pointer < MOST_STACK ? size - pointer : MOST_STACK);

	struct stack_zone zone = { (__u32)task->tgid, ZONE_OF(pointer) };
	const __u64 *reach = to_block < LEAST_REACH ? NULL : bpf_map_lookup_elem(&reaches, &zone);
	if (to_block < (reach ? *reach : MOST_STACK)) {
		state->layout.bound = BOUND_THREAD;
		return (int)to_block;
	}
	state->layout.bound = BOUND_GUESS;
	return (int)(reach ? *reach : FIRST_GUESS);
}

/* Whether a signal's frame describes the alternate stack at this address. */
__noinline int describes_signal_stack(__u64 address)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	__u64 description[3];

	return !bpf_probe_read_user(description, sizeof(description), (void *)address) &&
	       description[0] == task->sas_ss_sp && description[2] == task->sas_ss_size;
}

/* The stack pointer that the first signal on the alternate stack interrupted, or 0. It only
 * chooses what is copied: the recorder reads the frame itself. */
static __always_inline __u64 interrupted_pointer(__u64 pointer, __u64 top)
{
	__u64 saved = 0;

	for (__u32 depth = SAVED_POINTER_DISTANCE; depth < SIGNAL_FRAME_REACH; depth += 8) {
		__u64 address = (top & -8ULL) - depth;

		if (address < pointer)
			break;
		if (describes_signal_stack(address)) {
			bpf_probe_read_user(&saved, sizeof(saved),
					    (void *)address + SAVED_POINTER_DISTANCE);
			break;
		}
	}
	return saved;
}

static __always_inline struct page_run run_of(__u64 start, __u64 size, __u64 most_pages)
{
	__u64 pages = (start % MIRROR_PAGE + size + MIRROR_PAGE - 1) / MIRROR_PAGE;

	return (struct page_run){ start, pages < most_pages ? pages : most_pages };
}

static __always_inline void read_code(struct layout_message *layout, __u64 address)
{
	__u32 to_end = MIRROR_PAGE - address % MIRROR_PAGE;

	layout->code_start = address;
	if (!bpf_probe_read_user(layout->code, CODE_AHEAD, (void *)address))
		layout->code_size = CODE_AHEAD;
	else if (to_end < CODE_AHEAD && !bpf_probe_read_user(layout->code, to_end, (void *)address))
		layout->code_size = to_end;
}

/* Fills in the layout but for its pages, and returns their number. */
__noinline int plan_layout(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	struct copier_state *state = own_state();
	__u64 pointer = registers->sp, goroutine = registers->GOROUTINE;

	if (!state)
		return 0;

	struct layout_message *layout = &state->layout;
	__builtin_memset(layout, 0, __builtin_offsetof(struct layout_message, registers));
	bpf_probe_read_kernel(layout->registers, sizeof(layout->registers), registers);
	layout->head = (struct message){ MESSAGE_MARK, MESSAGE_LAYOUT,
					 pointer / MIRROR_PAGE % MIRROR_SLOTS };
	layout->process = (__u32)task->tgid;
	/* The end of the code is the last thing that exec sets. */
	if (!task->mm || !task->mm->end_code) {
		layout->bound = BOUND_NO_PROGRAM;
		return 0;
	}
	layout->program = (struct program_key){ task->mm->start_stack, task->mm->start_code,
						task->mm->end_code };
	read_code(layout, registers->PROGRAM_COUNTER);
	if (pointer - task->sas_ss_sp >= task->sas_ss_size) {
		layout->runs[0] =
			run_of(pointer, (__u32)measure_stack(pointer, goroutine), MIRROR_SLOTS);
		return (int)layout->runs[0].pages;
	}

	__u64 top = task->sas_ss_sp + task->sas_ss_size;
	layout->runs[0] = run_of(pointer, top - pointer, MIRROR_SLOTS);
	pointer = interrupted_pointer(pointer, top);
	if (pointer)
		layout->runs[1] = run_of(pointer, (__u32)measure_stack(pointer, 0),
					 MIRROR_SLOTS - layout->runs[0].pages);
	return (int)(layout->runs[0].pages + layout->runs[1].pages);
}

static __always_inline void keep_to_hurried_pages(struct layout_message *layout)
{
	__u64 first = layout->runs[0].pages < HURRIED_PAGES ? layout->runs[0].pages : HURRIED_PAGES;

	layout->runs[0].pages = first;
	layout->runs[1].pages = HURRIED_PAGES - first;
	layout->bound = BOUND_TIME;
}

/* It runs as a sample is taken, while the thread stands still. The sample is always kept. */
static __always_inline int copy_stack(struct bpf_perf_event_data *context, bool runs_probes)
{
	struct copier_state *state = own_state();

	if (!state)
		return 1;

	struct layout_message *layout = &state->layout;
	bool is_deep = plan_layout() > HURRIED_PAGES;
	bool has_probe = runs_probes && setting_for(&layout->program);
	/* What would be done even in a hurry is not timed. */
	__u64 began = is_deep || has_probe ? bpf_ktime_get_ns() : 0;
	/* A program that reports an allocation has asked for the sample, and can wait. */
	bool hurried = state->busy_until > began + TIME_AHEAD && context->addr != BELL_WITH_STACK;

	if (is_deep && hurried)
		keep_to_hurried_pages(layout);
	layout->probing = has_probe   ? (__u16)probe_runtime(context, hurried) :
			  runs_probes ? PROBING_NOT_SET :
					PROBING_REFUSED;
	state->doubtful_until = 0;
	for (__u32 turn = 0; turn < MOST_READINGS && mirror_more(context); turn++)
		;
	if (!state->waiting_count || !send_waiting(context, true))
		send(context, layout, sizeof(*layout));
	if (!began)
		return 1;

	__u64 spent = bpf_ktime_get_ns() - began;
	state->busy_until = (state->busy_until > began ? state->busy_until : began) +
			    (spent < LONGEST_COPY ? spent : LONGEST_COPY) * TIME_SHARE;
	return 1;
}

/* The recorder loads one of these two. */
SEC("perf_event")
int sear_copy_stack(struct bpf_perf_event_data *context)
{
	return copy_stack(context, false);
}

SEC("perf_event")
int sear_with_probes(struct bpf_perf_event_data *context)
{
	return copy_stack(context, true);
}

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sleeper);
} sleepers SEC(".maps");

/* procfs has only two of a sleeping thread's registers. This gives them all, without waking it. */
SEC("iter/task")
int sear_sleeper(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &(__u32){ 0 });

	if (!task || !sleeper ||
	    bpf_probe_read_kernel(sleeper->registers, REGISTER_WORDS * sizeof(__u64),
				  (void *)bpf_task_pt_regs(task)))
		return 0;

	long size = bpf_get_task_stack(task, sleeper->frames, sizeof(sleeper->frames), 0);
	sleeper->tid = (__u32)task->pid;
	sleeper->thread_pointer = task->THREAD_POINTER;
	sleeper->frame_count = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	bpf_seq_write(context->meta->seq, sleeper, sizeof(*sleeper));
	return 0;
}
