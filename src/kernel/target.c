#include "kernel/target.h"

#include "base/file.h"
#include "base/text.h"

#include <pwd.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_CATCH_UPS 8

const struct target own_thread = { .cpus = { (int[]){ -1 }, 1, 1 },
				   .threads = { (struct target_thread[]){ { 0, 0 } }, 1, 1 } };

bool procfs_list_ids(const char *directory, int_vector *ids)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	bool listed = file_list(&names, "%s", directory);
	int id;

	vector_foreach(name, &names)
		if (text_to_int(*name, &id))
			vector_add(ids, id);
	return listed;
}

int procfs_status_number(const struct host *host, int pid, const char *field)
{
	AUTO_FREE char *status = file_read_value("%s/%d/status", host->procfs, pid);
	int number;

	for (char *rest = status, *line; (line = text_next_line(&rest));) {
		const char *tab = strrchr(line, '\t');

		if (text_equal(strsep(&line, ":"), field) && tab && text_to_int(tab + 1, &number))
			return number;
	}
	return -1;
}

static bool is_running(const struct host *host, int id)
{
	AUTO_FREE char *stat = file_read_value("%s/%d/stat", host->procfs, id);
	const char *after_name = stat ? strrchr(stat, ')') : NULL;

	return after_name && !text_starts(after_name, ") Z") && !text_starts(after_name, ") X");
}

/* A process outlives its first thread for as long as it has others. */
static bool process_is_alive(const struct host *host, int pid)
{
	return is_running(host, pid) || procfs_status_number(host, pid, "Threads") > 1;
}

static void add_thread(struct target *target, int pid, int tid)
{
	vector_foreach(thread, &target->threads)
		if (thread->tid == tid)
			return;
	vector_add(&target->threads, (struct target_thread){ pid, tid });
}

static struct error *add_threads(const struct host *host, const char *list, bool whole_processes,
				 struct target *target)
{
	const char *kind = whole_processes ? "process" : "thread";
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(list, ", \n", &words);
	if (!words.count)
		return error_usage("the list of %s ids is empty", kind);
	vector_foreach(word, &words) {
		SCOPED(free_scoped) int_vector tids = { 0 };
		int id;

		if (!text_to_int(*word, &id) || id <= 0)
			return error_usage("'%s' is not a %s id", *word, kind);
		int pid = procfs_status_number(host, id, "Tgid");
		if (pid < 0)
			return error_new("there is no %s %d. Check the id with `ps -eT`.", kind,
					 id);
		AUTO_FREE char *tasks = format_text("%s/%d/task", host->procfs, pid);
		if (!whole_processes || !procfs_list_ids(tasks, &tids))
			vector_add(&tids, id);
		vector_foreach(tid, &tids)
			add_thread(target, pid, *tid);
	}
	return NULL;
}

static bool has_process(const struct target *target, int pid)
{
	vector_foreach(thread, &target->threads)
		if (thread->pid == pid)
			return true;
	return false;
}

struct family_tie {
	int pid, parent;
};

typedef VECTOR(struct family_tie) tie_vector;

/* Of all living processes but sear, which may well have been started by its target. */
static void list_ties(const struct host *host, tie_vector *ties)
{
	SCOPED(free_scoped) int_vector pids = { 0 };

	procfs_list_ids(host->procfs, &pids);
	vector_foreach(pid, &pids)
		if (*pid != getpid() && process_is_alive(host, *pid))
			vector_add(ties, (struct family_tie){
						 *pid, procfs_status_number(host, *pid, "PPid") });
}

static void add_descendants(const struct host *host, struct target *target)
{
	SCOPED(free_scoped) tie_vector ties = { 0 };

	list_ties(host, &ties);
	for (size_t known = 0; known < target->threads.count;) {
		known = target->threads.count;
		vector_foreach(tie, &ties) {
			AUTO_FREE char *word = format_text("%d", tie->pid);

			/* It may have ended meanwhile. */
			if (has_process(target, tie->parent))
				error_free(add_threads(host, word, true, target));
		}
	}
}

void target_note_children(const struct host *host, const struct target_options *options,
			  struct target *target)
{
	SCOPED(free_scoped) tie_vector ties = { 0 };

	if (!options->pids || options->descendants)
		return;
	list_ties(host, &ties);
	vector_foreach(tie, &ties)
		target->children_left_out +=
			has_process(target, tie->parent) && !has_process(target, tie->pid);
	if (target->children_left_out)
		notice(host->notices,
		       "Note: %u child process%s already running, and left out. To measure all of "
		       "them too, add --descendants.",
		       target->children_left_out, target->children_left_out > 1 ? "es are" : " is");
}

static struct error *choose_cpus(const struct host *host, const char *list, struct target *target)
{
	SCOPED(free_scoped) int_vector online = { 0 };

	if (!list) {
		host_online_cpus(host, &target->cpus);
		return NULL;
	}
	if (!text_to_ranges(list, MAX_CPUS, &target->cpus))
		return error_usage("'%s' is not a list of CPUs such as 0,2-3", list);
	host_online_cpus(host, &online);
	vector_foreach(cpu, &target->cpus) {
		size_t at = vector_partition_point(&online, each, *each < *cpu);

		if (at == online.count || online.items[at] != *cpu)
			return error_new("CPU %d is not online. See `lscpu` for those that are.",
					 *cpu);
	}
	return NULL;
}

static struct error *add_user(const struct host *host, const char *name, struct target *target)
{
	const struct passwd *user = getpwnam(name);
	SCOPED(free_scoped) int_vector pids = { 0 };
	int id = user ? (int)user->pw_uid : -1;

	if (!user && !text_to_int(name, &id))
		return error_usage("there is no user '%s'", name);
	procfs_list_ids(host->procfs, &pids);
	vector_foreach(pid, &pids) {
		AUTO_FREE char *word = format_text("%d", *pid);

		/* One may have ended meanwhile. */
		if (*pid != getpid() && procfs_status_number(host, *pid, "Uid") == id)
			error_free(add_threads(host, word, true, target));
	}
	return target->threads.count ?
		       NULL :
		       error_new("the user %s has no processes. Start one first.", name);
}

struct error *target_resolve(const struct host *host, const struct target_options *options,
			     int workload, struct target *target)
{
	target->attached = options->pids || options->tids || options->user;
	target->single_threads = options->tids && !options->pids;
	if (target->attached && options->all_cpus)
		return error_usage("-a measures every process, so it cannot go with -p, -t or -u. "
				   "Choose one.");
	if (options->descendants && !options->pids)
		return error_usage(
			"--descendants goes with -p. The children of a command that sear "
			"starts are always measured.");
	target->whole_cpus = !target->attached && (options->all_cpus || options->cpus || !workload);
	target->by_thread = options->by_thread;
	if (target->by_thread && (target->whole_cpus || options->cpus))
		return error_usage("--per-thread needs a command, -p or -t, and takes no -a or -C");
	if (target->by_thread)
		vector_add(&target->cpus, -1);
	else
		TRY(choose_cpus(host, options->cpus, target));
	if (options->user)
		TRY(add_user(host, options->user, target));
	if (options->pids)
		TRY(add_threads(host, options->pids, true, target));
	if (options->descendants)
		add_descendants(host, target);
	if (options->tids)
		TRY(add_threads(host, options->tids, false, target));
	if (!target->attached)
		add_thread(target, target->whole_cpus ? -1 : workload,
			   target->whole_cpus ? -1 : workload);
	return NULL;
}

void target_use_all_threads(const struct host *host, struct target *target)
{
	SCOPED(free_scoped) int_vector pids = { 0 };

	target->whole_cpus = false;
	target->all_threads = true;
	target->threads.count = 0;
	procfs_list_ids(host->procfs, &pids);
	vector_foreach(pid, &pids) {
		AUTO_FREE char *tasks = format_text("%s/%d/task", host->procfs, *pid);
		SCOPED(free_scoped) int_vector tids = { 0 };

		procfs_list_ids(tasks, &tids);
		vector_foreach(tid, &tids)
			vector_add(&target->threads, (struct target_thread){ *pid, *tid });
	}
}

bool target_catch_up(const struct host *host, const struct target_options *options,
		     struct target *target)
{
	size_t known = target->threads.count;

	if (!options->pids)
		return false;
	/* A process that has ended meanwhile has no new threads. */
	error_free(add_threads(host, options->pids, true, target));
	if (options->descendants)
		add_descendants(host, target);
	if (target->threads.count == known)
		return false;
	if (++target->catch_ups <= MAX_CATCH_UPS)
		return true;
	target->threads.count = known;
	notice(host->notices,
	       "Note: the process starts threads all the time, so one that began while sear "
	       "attached may be missing. Let sear start the program to be sure of them all.");
	return false;
}

void target_free(struct target *target)
{
	vector_free(&target->cpus);
	vector_free(&target->threads);
}

bool target_is_alive(const struct host *host, const struct target *target)
{
	int checked = 0;

	vector_foreach(thread, &target->threads) {
		int id = target->single_threads ? thread->tid : thread->pid;

		if (id != checked &&
		    (target->single_threads ? is_running : process_is_alive)(host, id))
			return true;
		checked = id;
	}
	return false;
}

s64 process_read(int pid, u64 address, void *buffer, size_t size)
{
	return process_vm_readv(pid, &(struct iovec){ buffer, size }, 1,
				&(struct iovec){ (void *)(uintptr_t)address, size }, 1, 0);
}
