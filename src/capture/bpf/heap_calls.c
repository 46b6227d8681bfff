/* The programs on the probes of heap_probes.h. They send the reports that the preloaded library
 * would, as the raw data of a sample. */
#include "capture/bpf/kernel_types.h"
#include "capture/preload/bells.h"

#define MOST_THREADS 32768
#define MOST_BLOCKS (1 << 20)

/* Places among the registers of a context. */
#if defined(FOR_aarch64)
enum { FIRST = 0, SECOND = 1, THIRD = 2, RESULT = 0 };
#else
enum { FIRST = 14, SECOND = 13, THIRD = 12, RESULT = 10 };
#endif

char licence[] SEC("license") = "Dual MIT/GPL";

/* The outermost call of the allocator that a thread is in. */
struct call {
	__u64 size, depth;
	__u64 result_place; /* of posix_memalign(), or 0 */
	__u64 old_block, old_tag; /* of realloc(), if that block is a sample */
};

struct block {
	__u64 process, address;
};

#define BELL(name)                                           \
	struct {                                             \
		__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY); \
		__type(key, __u32);                          \
		__type(value, __u32);                        \
	} name SEC(".maps")

BELL(with_stack);
BELL(without_stack);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} interval SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_THREADS);
	__type(key, __u64);
	__type(value, struct call);
} calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_BLOCKS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct block);
	__type(value, __u64);
} tags SEC(".maps");

static __always_inline struct block block_at(__u64 address)
{
	return (struct block){ bpf_get_current_pid_tgid() >> 32, address };
}

/* Takes a block out of those that are samples. Returns its tag, or 0 if it is none. */
static __always_inline __u64 claim(__u64 address)
{
	struct block block = block_at(address);
	const __u64 *found = bpf_map_lookup_elem(&tags, &block);
	__u64 tag = found ? *found : 0;

	if (found)
		bpf_map_delete_elem(&tags, &block);
	return tag;
}

static __always_inline bool remember(__u64 address, __u64 tag)
{
	struct block block = block_at(address);

	return !bpf_map_update_elem(&tags, &block, &tag, BPF_ANY);
}

static __always_inline void report_freed(__u64 *registers, __u64 tag)
{
	__u64 report[] = { HEAP_FREED, tag, 0 };

	if (tag)
		bpf_perf_event_output(registers, &without_stack, BPF_F_CURRENT_CPU, report,
				      sizeof(report));
}

static __always_inline struct call *own_call(void)
{
	__u64 thread = bpf_get_current_pid_tgid();

	return bpf_map_lookup_elem(&calls, &thread);
}

/* An allocator calls its own functions, as realloc() does malloc(). Only the outer call counts. */
static __always_inline int begin(__u64 size, __u64 result_place, __u64 old_block)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct call *outer = own_call();

	if (outer) {
		outer->depth++;
		return 0;
	}

	struct call call = { size, 0, result_place, old_block, old_block ? claim(old_block) : 0 };
	bpf_map_update_elem(&calls, &thread, &call, BPF_ANY);
	return 0;
}

SEC("uprobe")
int sear_malloc(__u64 *registers)
{
	return begin(registers[FIRST], 0, 0);
}

SEC("uprobe")
int sear_calloc(__u64 *registers)
{
	return begin(registers[FIRST] * registers[SECOND], 0, 0);
}

SEC("uprobe")
int sear_realloc(__u64 *registers)
{
	return begin(registers[SECOND], 0, registers[FIRST]);
}

SEC("uprobe")
int sear_memalign(__u64 *registers)
{
	return begin(registers[SECOND], 0, 0);
}

SEC("uprobe")
int sear_posix_memalign(__u64 *registers)
{
	return begin(registers[THIRD], registers[FIRST], 0);
}

SEC("uprobe")
int sear_free(__u64 *registers)
{
	report_freed(registers, claim(registers[FIRST]));
	return 0;
}

static __always_inline bool is_chosen(__u64 size)
{
	const __u64 *mean = bpf_map_lookup_elem(&interval, &(__u32){ 0 });

	return mean && (size + 1 >= LEAST_CERTAIN_COUNT(*mean) ||
			(bpf_get_prandom_u32() * *mean) >> 32 <= size);
}

SEC("uretprobe")
int sear_returned(__u64 *registers)
{
	__u64 thread = bpf_get_current_pid_tgid(), address = registers[RESULT];
	struct call *open = own_call();

	if (!open || open->depth--)
		return 0;

	struct call call = *open;
	bpf_map_delete_elem(&calls, &thread);
	if (call.result_place && (__u32)address)
		return 0;
	if (call.result_place)
		bpf_probe_read_user(&address, sizeof(address), (void *)call.result_place);
	if (address || !call.size)
		report_freed(registers, call.old_tag);
	else if (call.old_tag)
		remember(call.old_block, call.old_tag);
	if (!address)
		return 0;
	/* If it is known, it was freed in some way that we do not see. */
	report_freed(registers, claim(address));
	if (!is_chosen(call.size))
		return 0;

	__u64 tag = bpf_ktime_get_ns() << 16 | bpf_get_smp_processor_id() << 1 | 1;
	__u64 report[] = { HEAP_ALLOCATED, remember(address, tag) ? tag : 0, call.size };
	bpf_perf_event_output(registers, &with_stack, BPF_F_CURRENT_CPU, report, sizeof(report));
	return 0;
}
