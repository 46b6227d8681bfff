/* Runs the probes of runtimes/probe.h in the kernel. It is a part of stacks.c. */
#pragma once

#include "capture/bpf/kernel_types.h"
#include "capture/bpf/messages.h"
#include "runtimes/probe_memory.h"

#define MOST_PROBED_PROGRAMS 4096

/* The recorder sets the sizes of these two, from the number of CPUs. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct probe);
} probes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct probe_memory);
} memories SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MOST_PROBED_PROGRAMS);
	__type(key, struct program_key);
	__type(value, struct probe_setting);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROBE_NUMBERS);
	__type(key, __u32);
	__type(value, __u32);
} numbers SEC(".maps");

static __always_inline __u32 number_of(enum probe_number which)
{
	const __u32 *number = bpf_map_lookup_elem(&numbers, &(__u32){ which });

	return number ? *number : 0;
}

static __always_inline const struct probe_setting *setting_for(const struct program_key *program)
{
	return number_of(NUMBER_ANY_SET) ? bpf_map_lookup_elem(&settings, program) : NULL;
}

static __always_inline struct copier_state *own_state(void);
static __always_inline bool send(struct bpf_perf_event_data *context, void *message, __u64 size);

typedef struct bpf_perf_event_data *probe_context;

#define PROBE_FUNCTION __noinline
/* The compiler leaves out an argument that it finds unused, and the verifier then misses it. */
#define PASSED_ON(context) asm volatile("" : : "r"(context))

static __always_inline struct probe_memory *own_memory(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&memories, &cpu);
}

static __always_inline bool probe_read(probe_context context, void *to, __u32 size, __u64 address)
{
	PASSED_ON(context);
	return !bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline __u64 probe_recall(probe_context context, __u64 key)
{
	const struct probe_memory *memory = own_memory();

	PASSED_ON(context);
	return memory ? probe_memory_recall(memory, key) : 0;
}

static __always_inline void probe_remember(probe_context context, __u64 key, __u64 value)
{
	struct probe_memory *memory = own_memory();

	PASSED_ON(context);
	if (memory)
		probe_memory_remember(memory, key, value);
}

static __always_inline bool probe_knows(probe_context context, const struct probe *probe, __u64 key)
{
	const struct probe_memory *memory = own_memory();

	PASSED_ON(context);
	return memory && probe_memory_knows(memory, probe, key);
}

static __always_inline bool send_of_probe(probe_context context, struct probe_message *message,
					  enum message_kind kind)
{
	__u64 size = probe_message_seal(message, kind);

	/* The verifier must see the bound on the very register. */
	asm volatile("" : "+r"(size));
	return size <= sizeof(*message) && send(context, message, size);
}

static __always_inline bool probe_tell(probe_context context, struct probe *probe, __u64 key,
				       __u64 size)
{
	struct probe_memory *memory = own_memory();

	probe->fact.key = key;
	probe->fact.size = size;
	if (!memory || size > PROBE_MESSAGE_SIZE ||
	    !send_of_probe(context, &probe->fact, MESSAGE_FACT))
		return false;
	probe_memory_learn(memory, probe, key);
	return true;
}

#include "runtimes/probes.h"

/* Gives an enum probing. */
__noinline int probe_runtime(struct bpf_perf_event_data *context, int hurried)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = (void *)bpf_task_pt_regs(task);
	struct copier_state *state = own_state();
	__u32 cpu = bpf_get_smp_processor_id();

	if (!state)
		return PROBING_NOT_SET;

	const struct probe_setting *setting = setting_for(&state->layout.program);
	if (!setting)
		return PROBING_NOT_SET;

	struct probe *probe = bpf_map_lookup_elem(&probes, &cpu);
	if (!probe || hurried)
		return PROBING_NO_TIME;
	bpf_probe_read_kernel(&probe->setting, sizeof(*setting), setting);
	probe->setting.generation = number_of(NUMBER_GENERATION);
	probe->program_counter = registers->PROGRAM_COUNTER;
	probe->stack_pointer = registers->sp;
	probe->frame_pointer = registers->FRAME_POINTER;
	bpf_probe_read_kernel(probe->registers, sizeof(probe->registers), registers);
	probe->thread_pointer = task->THREAD_POINTER;
	probe->process = (__u32)task->tgid;
	probe->thread = (__u32)task->pid;
	probe->reading.key = probe->setting.stamp;
	probe_run(context, probe);
	return send_of_probe(context, &probe->reading, MESSAGE_READING) ? PROBING_DONE :
									  PROBING_NO_ROOM;
}
