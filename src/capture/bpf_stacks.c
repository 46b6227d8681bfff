#include "capture/bpf_stacks.h"

#include "base/file.h"
#include "kernel/bpf_bundle.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* Where pt_regs has each register that a sample has. */
#if defined(__x86_64__)
static const u8 register_places[] = { 10, 5,  11, 12, 13, 14, 4, 19, 16, 18,
				      17, 20, 9,  8,  7,  6,  3, 2,  1,	 0 };
#define STACK_POINTER_PLACE 19
#define COUNTER_PLACE 16
/* By the code segment, in whose upper bits Xen and FRED differ. */
#define IS_WIDE(registers) (((registers)[17] & 0xfff) == 0x33)
#else
static const u8 register_places[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };
#define STACK_POINTER_PLACE 31
#define COUNTER_PLACE 32
#define IS_WIDE(registers) (!((registers)[33] & BIT(4)))
#endif

extern const unsigned char bpf_stacks_object[];
extern const size_t bpf_stacks_object_size;

struct writer_event {
	int fd, cpu;
	u64 id;
};

struct bpf_stacks {
	struct bpf_bundle bundle;
	int copier, sleeper; /* programs */
	int rings, failures, reaches, settings, numbers; /* maps */
	VECTOR(struct writer_event) writers; /* for each ring */
};

bool bpf_stacks_are_permitted(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, sets))
		return false;

	u64 held = sets[0].effective | (u64)sets[1].effective << 32;
	return held & BIT(CAP_SYS_ADMIN) || (held & BIT(CAP_BPF) && held & BIT(CAP_PERFMON));
}

static struct error *explain_refusal(void)
{
	if (errno == EPERM || errno == EACCES)
		return error_system("a sandbox or a security policy refuses it");
	if (errno == ENOMEM)
		return error_system("there is no memory for it");
	return error_system(
		"it needs Linux 5.15, and this kernel refuses the program (-vv shows why)");
}

static struct error *load(struct bpf_stacks *stacks, const struct capture_options *options,
			  u32 cpu_count, bool runs_probes)
{
	static const char *const copiers[] = { "sear_copy_stack", "sear_with_probes" };
	static const char *const maps_by_cpu[] = { "rings", "states", "failures", "probes",
						   "memories" };

	if (!file_exists(KERNEL_TYPES))
		return error_new("this kernel does not describe its types in " KERNEL_TYPES);
	TRY(bpf_bundle_open(&stacks->bundle, bpf_stacks_object, bpf_stacks_object_size,
			    options->verbosity > 1));
	for (size_t i = 0; i < ARRAY_SIZE(maps_by_cpu); i++)
		BPF(&stacks->bundle, bpf_map__set_max_entries,
		    bpf_bundle_map(&stacks->bundle, maps_by_cpu[i]), cpu_count);
	BPF(&stacks->bundle, bpf_map__set_max_entries, bpf_bundle_map(&stacks->bundle, "mirrors"),
	    cpu_count * MIRROR_SLOTS);
	BPF(&stacks->bundle, bpf_program__set_autoload,
	    bpf_bundle_program(&stacks->bundle, "sear_sleeper"), capture_counts_waits(options));
	BPF(&stacks->bundle, bpf_program__set_autoload,
	    bpf_bundle_program(&stacks->bundle, copiers[!runs_probes]), false);
	if (BPF(&stacks->bundle, bpf_object__load, stacks->bundle.object))
		return explain_refusal();
	stacks->copier = bpf_bundle_program_fd(&stacks->bundle, copiers[runs_probes]);
	stacks->sleeper = bpf_bundle_program_fd(&stacks->bundle, "sear_sleeper");
	stacks->rings = bpf_bundle_map_fd(&stacks->bundle, "rings");
	stacks->failures = bpf_bundle_map_fd(&stacks->bundle, "failures");
	stacks->reaches = bpf_bundle_map_fd(&stacks->bundle, "reaches");
	stacks->settings = bpf_bundle_map_fd(&stacks->bundle, "settings");
	stacks->numbers = bpf_bundle_map_fd(&stacks->bundle, "numbers");
	return NULL;
}

struct error *bpf_stacks_load(const struct capture_options *options, const struct target *target,
			      struct bpf_stacks **stacks)
{
	int last_cpu = 0;

	if (target->by_thread)
		return error_new("it needs a ring for each CPU, not --per-thread");
	vector_foreach(cpu, &target->cpus)
		last_cpu = MAX(last_cpu, *cpu);
	*stacks = NEW(struct bpf_stacks);

	bool runs_probes = options->language_frames != CHOICE_NO;
	struct error *error = load(*stacks, options, (u32)last_cpu + 1, runs_probes);
	/* The probes ask more of the verifier, and native stacks can do without them. */
	if (error && runs_probes && (*stacks)->bundle.object) {
		if (options->verbosity)
			notice(options->sources->host.notices,
			       "BPF cannot read the frames of languages: %s", error->message);
		error_free(error);
		bpf_bundle_close(&(*stacks)->bundle);
		error = load(*stacks, options, (u32)last_cpu + 1, false);
	}
	if (error) {
		bpf_stacks_free(*stacks);
		*stacks = NULL;
	}
	return error;
}

static struct error *add_writer(struct bpf_stacks *stacks, const struct capture_options *options,
				int cpu, const struct ring *ring)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_RAW,
					.use_clockid = options->has_clock,
					.clockid = options->has_clock ? options->clock : 0 };
	int fd = ring->page ? (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1,
					   PERF_FLAG_FD_CLOEXEC) :
			      -1;

	vector_add(&stacks->writers, (struct writer_event){ fd, cpu, fd < 0 ? 0 : counter_id(fd) });
	if (ring->page &&
	    (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	     BPF(&stacks->bundle, bpf_map_update_elem, stacks->rings, &cpu, &fd, BPF_ANY)))
		return error_system("the kernel refuses it the ring of CPU %d", cpu);
	return NULL;
}

struct error *bpf_stacks_attach(struct bpf_stacks *stacks, const struct sampler *sampler)
{
	const struct ring_set *set = &sampler->samples;

	for (size_t ring = 0; ring < ring_set_size(set); ring++)
		TRY(add_writer(stacks, sampler->options, set->target->cpus.items[ring],
			       &set->rings[ring]));
	vector_foreach(counter, &set->counters)
		counter_foreach_fd(fd, counter)
			if (counter->selector->runs_bpf &&
			    ioctl(*fd, PERF_EVENT_IOC_SET_BPF, stacks->copier))
				return error_system("the kernel refuses it on the event %s",
						    counter->selector->name);
	return NULL;
}

void bpf_stacks_detach(struct bpf_stacks *stacks)
{
	if (!stacks)
		return;
	vector_foreach(writer, &stacks->writers) {
		BPF(&stacks->bundle, bpf_map_delete_elem, stacks->rings, &writer->cpu);
		close_scoped(&writer->fd);
	}
	vector_free(&stacks->writers);
}

void bpf_stacks_free(struct bpf_stacks *stacks)
{
	bpf_stacks_detach(stacks);
	if (stacks)
		bpf_bundle_close(&stacks->bundle);
	free(stacks);
}

u64 bpf_stacks_writer(const struct bpf_stacks *stacks, size_t ring)
{
	return stacks->writers.items[ring].id;
}

u64 bpf_stacks_failures(const struct bpf_stacks *stacks, size_t ring)
{
	u64 count = 0;

	BPF(&stacks->bundle, bpf_map_lookup_elem, stacks->failures,
	    &stacks->writers.items[ring].cpu, &count);
	return count;
}

/* From the order of pt_regs to that of USER_REGISTERS. */
static void order_registers(u64 *ordered, const u64 *saved)
{
	for (size_t i = 0; i < ARRAY_SIZE(register_places); i++)
		ordered[i] = saved[register_places[i]];
}

void bpf_stacks_add_registers(struct output *sample, const struct layout_message *layout)
{
	/* A kernel thread has zeros. */
	if (!layout ||
	    !(layout->registers[STACK_POINTER_PLACE] | layout->registers[COUNTER_PLACE])) {
		output_u64(sample, PERF_SAMPLE_REGS_ABI_NONE);
		return;
	}

	u64 words[1 + ARRAY_SIZE(register_places)];
	words[0] = IS_WIDE(layout->registers) ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
	order_registers(words + 1, layout->registers);
	output_bytes(sample, words, sizeof(words));
}

void bpf_stacks_set_reach(const struct bpf_stacks *stacks, struct stack_zone zone, u64 reach)
{
	BPF(&stacks->bundle, bpf_map_update_elem, stacks->reaches, &zone, &reach, BPF_ANY);
}

static void set_number(const struct bpf_stacks *stacks, u32 which, u32 number)
{
	BPF(&stacks->bundle, bpf_map_update_elem, stacks->numbers, &which, &number, BPF_ANY);
}

void bpf_stacks_set_probe(const struct bpf_stacks *stacks, const struct program_key *program,
			  const struct probe_setting *setting)
{
	BPF(&stacks->bundle, bpf_map_update_elem, stacks->settings, program, setting, BPF_ANY);
	set_number(stacks, NUMBER_ANY_SET, true);
}

void bpf_stacks_set_generation(const struct bpf_stacks *stacks, u32 generation)
{
	set_number(stacks, NUMBER_GENERATION, generation);
}

/* Before Linux 6.1 the iterator cannot be kept to one thread, and goes through them all. */
bool bpf_stacks_read_sleeper(const struct bpf_stacks *stacks, s32 tid, struct sleeper *sleeper)
{
	union bpf_iter_link_info thread = { .task.tid = (u32)tid };
	struct bpf_link_create_opts choice = { sizeof(choice), .iter_info = &thread,
					       .iter_info_len = sizeof(thread) };
	AUTO_CLOSE int link =
		BPF(&stacks->bundle, bpf_link_create, stacks->sleeper, 0, BPF_TRACE_ITER, &choice);
	AUTO_CLOSE int iterator = link < 0 ? -1 : BPF(&stacks->bundle, bpf_iter_create, link);
	struct sleeper found = { 0 };
	size_t count = 0;

	while (iterator >= 0 && found.tid != (u32)tid &&
	       read(iterator, &found, sizeof(found)) == sizeof(found))
		count++;
	/* In a namespace the thread has another number. */
	if (found.tid != (u32)tid && count != 1)
		return false;
	*sleeper = found;
	order_registers(sleeper->registers, found.registers);
	return true;
}
