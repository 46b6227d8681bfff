/* Whenever a CPU turns to other work, what its counter has added goes to whoever ran. */
#include "count/bpf/accounts.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#define DEEPEST_CGROUP 32

char licence[] SEC("license") = "Dual MIT/GPL";

struct task_struct {
	int pid;
} __attribute__((preserve_access_index));

struct last_reading {
	struct bpf_perf_event_value value;
	bool is_valid, is_counting;
};

/* `stat` sets the sizes, and gives the map of counters. */
#define MAP(name, kind, key_type, value_type) \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, 1);       \
		__type(key, key_type);        \
		__type(value, value_type);    \
	} name SEC(".maps")

MAP(counters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, __u32, __u32);
MAP(settings, BPF_MAP_TYPE_ARRAY, __u32, struct sharing);
MAP(readings, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct last_reading);
MAP(accounts, BPF_MAP_TYPE_ARRAY, __u32, struct account);
/* The account of each thread, or of each cgroup. */
MAP(owners, BPF_MAP_TYPE_HASH, __u64, __u32);

static __always_inline void *first_of(void *map)
{
	return bpf_map_lookup_elem(map, &(__u32){ 0 });
}

static __always_inline void credit(const struct sharing *sharing, const __u32 *number,
				   const struct bpf_perf_event_value *change)
{
	__u32 place = number ? *number * sharing->cpu_count + bpf_get_smp_processor_id() : 0;
	struct account *account = number ? bpf_map_lookup_elem(&accounts, &place) : NULL;

	if (!account)
		return;
	account->value += change->counter;
	account->enabled += change->enabled;
	account->running += change->running;
}

/* False if the time since the last reading does not count. */
static __always_inline bool read_change(struct bpf_perf_event_value *change)
{
	struct last_reading *last = first_of(&readings);
	struct bpf_perf_event_value now;

	if (!last || bpf_perf_event_read_value(&counters, BPF_F_CURRENT_CPU, &now, sizeof(now)))
		return false;

	bool counts = last->is_valid && last->is_counting;
	*change = (struct bpf_perf_event_value){ now.counter - last->value.counter,
						 now.enabled - last->value.enabled,
						 now.running - last->value.running };
	last->value = now;
	last->is_valid = true;
	return counts;
}

static __always_inline int settle(void)
{
	const struct sharing *sharing = first_of(&settings);
	__u64 id = (__u32)bpf_get_current_pid_tgid();
	struct bpf_perf_event_value change;

	if (!sharing || !read_change(&change))
		return 0;
	credit(sharing, &(__u32){ ACCOUNT_OF_ALL }, &change);
	if (!sharing->by_cgroup)
		credit(sharing, bpf_map_lookup_elem(&owners, &id), &change);
	for (int level = 0; sharing->by_cgroup && level < DEEPEST_CGROUP; level++) {
		if (!(id = bpf_get_current_ancestor_cgroup_id(level)))
			break;
		credit(sharing, bpf_map_lookup_elem(&owners, &id), &change);
	}
	return 0;
}

SEC("raw_tp/sched_switch")
int sear_switch(__attribute__((unused)) void *context)
{
	return settle();
}

static __always_inline __u64 id_of(const struct bpf_raw_tracepoint_args *context)
{
	__u32 id = 0;

	bpf_probe_read_kernel(&id, sizeof(id), &((struct task_struct *)context->args[0])->pid);
	return id;
}

SEC("raw_tp/task_newtask")
int sear_birth(struct bpf_raw_tracepoint_args *context)
{
	__u64 parent = (__u32)bpf_get_current_pid_tgid(), child = id_of(context);
	const struct sharing *sharing = first_of(&settings);
	const __u32 *account = bpf_map_lookup_elem(&owners, &parent);

	if (account && sharing && sharing->inherits)
		bpf_map_update_elem(&owners, &child, account, BPF_ANY);
	else
		bpf_map_delete_elem(&owners, &child);
	return 0;
}

SEC("raw_tp/sched_process_free")
int sear_death(struct bpf_raw_tracepoint_args *context)
{
	bpf_map_delete_elem(&owners, &(__u64){ id_of(context) });
	return 0;
}

/* `stat` runs this on each CPU. It says whether the time so far is to be settled, and whether
 * counting goes on. */
SEC("raw_tp")
int sear_settle(struct bpf_raw_tracepoint_args *context)
{
	struct last_reading *last = first_of(&readings);

	if (context->args[0])
		settle();
	if (last)
		last->is_counting = context->args[1];
	return 0;
}

/* These two are around another BPF program. */
SEC("fentry")
int sear_enter(__attribute__((unused)) void *context)
{
	struct bpf_perf_event_value change;

	read_change(&change);
	return 0;
}

SEC("fexit")
int sear_leave(__attribute__((unused)) void *context)
{
	const struct sharing *sharing = first_of(&settings);
	struct bpf_perf_event_value change;

	if (sharing && read_change(&change))
		credit(sharing, &(__u32){ ACCOUNT_OF_ALL }, &change);
	return 0;
}
