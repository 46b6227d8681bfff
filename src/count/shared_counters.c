#include "count/shared_counters.h"

#include "base/file.h"
#include "base/text.h"
#include "count/bpf/accounts.h"
#include "kernel/bpf_bundle.h"

#include <bpf/btf.h>
#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_NEW_THREADS (1 << 20)
#define ADVICE "It needs root and Linux 5.15. Leave the option out to count as usual."

extern const unsigned char bpf_counters_object[];
extern const size_t bpf_counters_object_size;

/* One event; with --bpf-prog, for one program. */
struct counter_share {
	u64 identity;
	struct bpf_bundle bundle;
	VECTOR(struct bpf_link *) links;
};

struct shared_counters {
	const struct open_counters_options *options;
	const struct target *target;
	selector_vector *selectors;
	int_vector cpus;
	struct sharing sharing;
	u64_vector
		owners; /* the id of each account's thread or cgroup, from the second account on */
	u32_vector accounts; /* by selector, if they are by cgroup */
	VECTOR(struct counter_share) shares;
	bool is_counting;
};

static u64 identity_of(const struct shared_counters *shared, const struct selector *selector)
{
	struct perf_event_attr attr = selector_kernel_attr(selector);
	u64 hash =
		hash_bytes(shared->cpus.items, shared->cpus.count * sizeof(int), selector->config3);

	hash = hash_bytes(selector->filter ?: "", strlen(selector->filter ?: ""), hash);
	return hash_bytes(&attr, sizeof(attr), hash);
}

static int find_map(const struct bpf_bundle *bundle, const char *name)
{
	for (u32 id = 0; !BPF(bundle, bpf_map_get_next_id, id, &id);) {
		int fd = BPF(bundle, bpf_map_get_fd_by_id, id);
		struct bpf_map_info info = { 0 };

		if (fd >= 0 &&
		    !BPF(bundle, bpf_obj_get_info_by_fd, fd, &info, &(u32){ sizeof(info) }) &&
		    info.type == BPF_MAP_TYPE_PERF_EVENT_ARRAY && text_equal(info.name, name))
			return fd;
		close_scoped(&fd);
	}
	return -1;
}

/* The map keeps the counters open. */
static struct error *make_map(const struct shared_counters *shared, const struct bpf_bundle *bundle,
			      struct selector *selector, const char *name, int *map)
{
	struct target_thread every_thread = { -1, -1 };
	struct target whole_cpus = { shared->cpus,
				     { .items = &every_thread, .count = 1 },
				     .whole_cpus = true };
	struct bpf_map_create_opts choices = { sizeof(choices), .map_flags = BPF_F_PRESERVE_ELEMS };
	struct selector plain = *selector;
	SCOPED(counter_close) struct counter counter = { 0 };

	plain.cgroup = plain.cgroup_path = NULL;
	plain.levels_given = true;
	TRY(counter_open(&counter, shared->options->host, &whole_cpus, &plain, NULL));
	*map = BPF(bundle, bpf_map_create, BPF_MAP_TYPE_PERF_EVENT_ARRAY, name, sizeof(u32),
		   sizeof(u32), shared->sharing.cpu_count, &choices);
	for (size_t i = 0; i < shared->cpus.count; i++)
		if (*map < 0 ||
		    (counter.fds[i] >= 0 && BPF(bundle, bpf_map_update_elem, *map,
						&shared->cpus.items[i], &counter.fds[i], BPF_ANY)))
			return error_new("BPF cannot read the counter of %s: %s. " ADVICE,
					 selector->name, strerror(errno));
	return NULL;
}

/* The kernel wants the name of the program's first function. */
static struct error *aim_at_program(const struct bpf_bundle *bundle, u32 id, int *fd)
{
	struct bpf_func_info function = { 0 };
	struct bpf_prog_info info = { .nr_func_info = 1,
				      .func_info_rec_size = sizeof(function),
				      .func_info = KEY(&function) };

	*fd = BPF(bundle, bpf_prog_get_fd_by_id, id);
	if (*fd < 0 || BPF(bundle, bpf_obj_get_info_by_fd, *fd, &info, &(u32){ sizeof(info) }))
		return error_advise(error_system("cannot open the BPF program %u", id),
				    "`bpftool prog` lists the ids.");

	struct btf *types =
		info.btf_id ? BPF(bundle, btf__load_from_kernel_by_id, info.btf_id) : NULL;
	const struct btf_type *type =
		types ? BPF(bundle, btf__type_by_id, types, function.type_id) : NULL;
	const char *name = type ? BPF(bundle, btf__name_by_offset, types, type->name_off) : NULL;
	bool aimed = name &&
		     !BPF(bundle, bpf_program__set_attach_target,
			  bpf_bundle_program(bundle, "sear_enter"), *fd, name) &&
		     !BPF(bundle, bpf_program__set_attach_target,
			  bpf_bundle_program(bundle, "sear_leave"), *fd, name);

	BPF(bundle, btf__free, types);
	return aimed ? NULL :
		       error_new("the BPF program %u has no types (BTF), so nothing can attach to "
				 "it. Build it with -g.",
				 id);
}

static struct error *load(const struct shared_counters *shared, struct counter_share *share,
			  u32 program)
{
	bool by_thread = shared->owners.count && !shared->sharing.by_cgroup;
	const struct {
		const char *name;
		bool is_wanted;
	} programs[] = { { "sear_birth", by_thread },
			 { "sear_death", by_thread },
			 { "sear_switch", shared->owners.count },
			 { "sear_enter", program },
			 { "sear_leave", program } };
	const struct bpf_bundle *bundle = &share->bundle;
	struct bpf_map *owners = bpf_bundle_map(bundle, "owners");
	AUTO_CLOSE int fd = -1;

	if (program)
		TRY(aim_at_program(bundle, program, &fd));
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		BPF(bundle, bpf_program__set_autoload, bpf_bundle_program(bundle, programs[i].name),
		    programs[i].is_wanted);
	BPF(bundle, bpf_map__set_max_entries, bpf_bundle_map(bundle, "accounts"),
	    (u32)(shared->owners.count + 1) * shared->sharing.cpu_count);
	BPF(bundle, bpf_map__set_max_entries, owners,
	    (u32)shared->owners.count + (by_thread ? MOST_NEW_THREADS : 1));
	BPF(bundle, bpf_map__set_map_flags, owners, BPF_F_NO_PREALLOC);
	if (BPF(bundle, bpf_object__load, bundle->object))
		return error_advise(
			error_system("the kernel refuses the BPF programs that share counters"),
			"%s",
			program && errno == EPERM && !geteuid() ?
				"It lets no program trace another, even for root. Use a kernel "
				"that "
				"allows function tracing." :
				"-vv shows why. " ADVICE);
	BPF(bundle, bpf_map_update_elem, bpf_bundle_map_fd(bundle, "settings"), &(u32){ 0 },
	    &shared->sharing, BPF_ANY);
	for (u32 account = 1; account <= shared->owners.count; account++)
		BPF(bundle, bpf_map_update_elem, BPF(bundle, bpf_map__fd, owners),
		    &shared->owners.items[account - 1], &account, BPF_ANY);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		struct bpf_link *link = programs[i].is_wanted ?
						BPF(bundle, bpf_program__attach,
						    bpf_bundle_program(bundle, programs[i].name)) :
						NULL;

		if (link)
			vector_add(&share->links, link);
		else if (programs[i].is_wanted)
			return error_new("the kernel will not run the BPF programs that share "
					 "counters: %s. " ADVICE,
					 strerror(errno));
	}
	return NULL;
}

static void close_share(struct counter_share *share)
{
	vector_foreach(link, &share->links)
		BPF(&share->bundle, bpf_link__destroy, *link);
	vector_free(&share->links);
	bpf_bundle_close(&share->bundle);
}

static struct error *add_share(struct shared_counters *shared, struct selector *selector,
			       u32 program)
{
	struct counter_share share = { identity_of(shared, selector) };
	AUTO_FREE char *name = format_text("sear_%010llx", share.identity >> 24);

	TRY(bpf_bundle_open(&share.bundle, bpf_counters_object, bpf_counters_object_size,
			    shared->options->verbosity > 1));

	AUTO_CLOSE int map = find_map(&share.bundle, name);
	if (map >= 0 && shared->options->verbosity)
		notice(shared->options->host->notices,
		       "The counter of %s is open already, and is shared.", selector->name);

	struct error *error =
		map < 0 ? make_map(shared, &share.bundle, selector, name, &map) : NULL;
	if (!error) {
		BPF(&share.bundle, bpf_map__reuse_fd, bpf_bundle_map(&share.bundle, "counters"),
		    map);
		error = load(shared, &share, program);
	} else if (counter_is_unsupported(error)) {
		selector->unsupported = true;
		error_free(error_take(&error));
	}
	if (error || selector->unsupported)
		close_share(&share);
	else
		vector_add(&shared->shares, share);
	return error;
}

/* A cgroup's id is the number of its directory's inode. */
static struct error *add_cgroup(struct shared_counters *shared, const char *path)
{
	struct statfs system;
	struct stat status;
	u32 account = 0;

	if (stat(path, &status) || statfs(path, &system))
		return error_advise(error_system("cannot open the cgroup %s", path),
				    "Name it relative to the root of the hierarchy.");
	if (system.f_type != CGROUP2_SUPER_MAGIC)
		return error_new("%s is a cgroup of version 1, which BPF cannot tell. Leave out "
				 "--bpf-counters.",
				 path);
	while (account < shared->owners.count && shared->owners.items[account] != status.st_ino)
		account++;
	if (account == shared->owners.count)
		vector_add(&shared->owners, status.st_ino);
	*vector_last(&shared->accounts) = account + 1;
	shared->sharing.by_cgroup = true;
	return NULL;
}

static struct error *find_owners(struct shared_counters *shared)
{
	const struct target *target = shared->target;

	vector_foreach(selector, shared->selectors) {
		vector_add(&shared->accounts, ACCOUNT_OF_ALL);
		if (selector->cgroup_path)
			TRY(add_cgroup(shared, selector->cgroup_path));
	}
	if (target->threads.count && target->threads.items->tid < 0)
		return NULL;
	if (shared->owners.count)
		return error_usage("cgroups are counted on whole CPUs. Add -a.");
	if (host_ids_are_private(shared->options->host))
		return error_new("in a container, BPF knows threads by other ids than sear does. "
				 "Leave out --bpf-counters.");
	vector_foreach(thread, &target->threads)
		vector_add(&shared->owners, (u32)thread->tid);
	return NULL;
}

static struct error *open_event(struct shared_counters *shared, struct selector *selector)
{
	const int_vector *programs = &shared->options->bpf_programs;

	if (selector->members > 1)
		return error_usage("counters that BPF shares cannot be in a group, as %s is. Leave "
				   "out the braces; for metrics, add --metric-no-group.",
				   selector->name);
	if (selector->uncore && shared->owners.count)
		return error_usage("%s counts for whole sockets, so BPF cannot share it out. Count "
				   "it with -a alone.",
				   selector->name);
	selector->attr.sample_period = selector->attr.freq = 0;
	selector->attr.read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	vector_foreach(share, &shared->shares)
		if (share->identity == identity_of(shared, selector))
			return NULL;
	for (size_t i = 0; i < MAX(programs->count, 1); i++)
		TRY(add_share(shared, selector, programs->count ? (u32)programs->items[i] : 0));
	return NULL;
}

struct error *shared_counters_open(const struct open_counters_options *options,
				   const struct target *target, selector_vector *selectors,
				   struct shared_counters **result)
{
	struct shared_counters *shared = *result = NEW(struct shared_counters);

	*shared = (struct shared_counters){ options, target, selectors,
					    .sharing.inherits = !options->no_inherit };
	if (geteuid())
		return error_new("BPF shares counters of whole CPUs. " ADVICE);
	host_online_cpus(options->host, &shared->cpus);
	vector_foreach(cpu, &shared->cpus)
		shared->sharing.cpu_count = (u32)*cpu + 1;
	TRY(find_owners(shared));
	vector_foreach(selector, selectors)
		if (!selector->tool)
			TRY(open_event(shared, selector));
	return NULL;
}

void shared_counters_close(struct shared_counters *shared)
{
	if (!shared)
		return;
	vector_foreach(share, &shared->shares)
		close_share(share);
	vector_free(&shared->shares);
	vector_free(&shared->cpus);
	vector_free(&shared->owners);
	vector_free(&shared->accounts);
	free(shared);
}

void shared_counters_settle(const struct shared_counters *shared)
{
	u64 arguments[] = { !shared->options->bpf_programs.count, shared->is_counting };

	vector_foreach(share, &shared->shares)
		vector_foreach(cpu, &shared->cpus) {
			struct bpf_test_run_opts run = { sizeof(run), .ctx_in = arguments,
							 .ctx_size_in = sizeof(arguments),
							 .flags = BPF_F_TEST_RUN_ON_CPU,
							 .cpu = (u32)*cpu };

			BPF(&share->bundle, bpf_prog_test_run_opts,
			    bpf_bundle_program_fd(&share->bundle, "sear_settle"), &run);
		}
}

void shared_counters_enable(struct shared_counters *shared, bool enable)
{
	shared->is_counting = enable;
	shared_counters_settle(shared);
}

static void add_account(const struct shared_counters *shared, u64 identity, u32 number, int cpu,
			struct reading *reading)
{
	u32 place = number * shared->sharing.cpu_count + (u32)cpu;

	vector_foreach(share, &shared->shares) {
		struct account account;

		if (share->identity != identity ||
		    BPF(&share->bundle, bpf_map_lookup_elem,
			bpf_bundle_map_fd(&share->bundle, "accounts"), &place, &account))
			continue;
		reading->value += account.value;
		reading->enabled += account.enabled;
		reading->running += account.running;
	}
}

void shared_counters_read(const struct shared_counters *shared, u32 event, reading_vector *readings)
{
	const struct selector *selector = &shared->selectors->items[event];
	bool by_thread = shared->owners.count && !shared->sharing.by_cgroup;
	u64 identity = identity_of(shared, selector);

	vector_foreach(wanted, &shared->target->cpus)
		for (u32 thread = 0;
		     thread < shared->target->threads.count && selector_runs_on(selector, *wanted);
		     thread++) {
			struct reading reading = { event, thread, *wanted };

			vector_foreach(cpu, &shared->cpus)
				if (*wanted < 0 || *wanted == *cpu)
					add_account(shared, identity,
						    by_thread ? thread + 1 :
								shared->accounts.items[event],
						    *cpu, &reading);
			vector_add(readings, reading);
		}
}
