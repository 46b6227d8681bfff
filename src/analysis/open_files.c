#include "analysis/open_files.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/target.h"

#include <limits.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 65536
#define STANDARD_DESCRIPTORS 3

struct open_file {
	char *name; /* printable; or NULL */
	u64 since; /* 0 if it has not been looked up either */
};

struct file_holder {
	struct paired_thread paired;
	VECTOR(struct open_file) files; /* by descriptor */
};

enum effect { EFFECT_NONE, OPENS, COPIES, CLOSES, CLOSES_RANGE, COPIES_OVER, EXECUTES };

static enum effect effect_of(s64 number)
{
	static const struct {
		const char *name;
		enum effect effect;
	} known[] = { { "open", OPENS },
		      { "openat", OPENS },
		      { "dup", COPIES },
		      { "close", CLOSES },
		      { "close_range", CLOSES_RANGE },
		      { "dup2", COPIES_OVER },
		      { "dup3", COPIES_OVER },
		      { "execve", EXECUTES },
		      { "execveat", EXECUTES } };
	const char *name = syscall_name(number);

	for (size_t i = 0; name && i < ARRAY_SIZE(known); i++)
		if (*name == *known[i].name && text_equal(name, known[i].name))
			return known[i].effect;
	return EFFECT_NONE;
}

bool open_files_need(s64 number)
{
	return effect_of(number);
}

static void forget_range(struct file_holder *holder, u64 first, u64 last)
{
	for (u64 i = first; i <= last && i < holder->files.count; i++) {
		free(holder->files.items[i].name);
		holder->files.items[i] = (struct open_file){ 0 };
	}
}

static void release_holder(void *holder)
{
	forget_range(holder, 0, UINT64_MAX);
	vector_free(&((struct file_holder *)holder)->files);
}

static struct file_holder *holder_for(struct open_files *files, s32 pid)
{
	files->processes.thread_size = sizeof(struct file_holder);
	files->processes.release = release_holder;
	return pairing_thread(&files->processes, pid);
}

/* It takes over the name. */
static void set(struct file_holder *holder, u64 descriptor, char *name, u64 since)
{
	if (descriptor >= MOST_DESCRIPTORS) {
		free(name);
		return;
	}
	while (holder->files.count <= descriptor)
		vector_add(&holder->files, (struct open_file){ 0 });
	free(holder->files.items[descriptor].name);
	holder->files.items[descriptor] = (struct open_file){ name, since };
}

static void look_up(const struct open_files *files, struct file_holder *holder, u64 descriptor)
{
	AUTO_FREE char *path =
		format_text("%s/%d/fd/%llu", files->procfs, holder->paired.tid, descriptor);
	char target[PATH_MAX] = "";
	bool found = readlink(path, target, sizeof(target) - 1) > 0;

	set(holder, descriptor, found ? text_printable(target) : NULL, clock_now());
}

void open_files_look(struct open_files *files, s32 pid)
{
	AUTO_FREE char *directory = format_text("%s/%d/fd", files->procfs, pid);
	SCOPED(free_scoped) int_vector descriptors = { 0 };

	procfs_list_ids(directory, &descriptors);
	vector_foreach(descriptor, &descriptors)
		look_up(files, holder_for(files, pid), (u64)*descriptor);
}

const char *open_files_name(struct open_files *files, s32 pid, u64 descriptor, u64 time)
{
	struct file_holder *holder = holder_for(files, pid);

	/* It comes too late for this call, but serves those that the process has yet to make. */
	if (files->procfs && descriptor < MOST_DESCRIPTORS &&
	    (descriptor >= holder->files.count || !holder->files.items[descriptor].since))
		look_up(files, holder, descriptor);

	const struct open_file *file =
		descriptor < holder->files.count ? &holder->files.items[descriptor] : NULL;
	return file && file->since <= time ? file->name : NULL;
}

static void copy_descriptor(struct open_files *files, s32 pid, const struct system_call *call)
{
	const char *name = open_files_name(files, pid, (u32)call->arguments[0], call->span.start);

	set(holder_for(files, pid), (u64)call->result, name ? copy_text(name) : NULL,
	    name ? call->span.end : 0);
}

void open_files_follow(struct open_files *files, s32 pid, const struct system_call *call)
{
	struct file_holder *holder = holder_for(files, pid);
	enum effect effect = effect_of(call->span.kind);
	u64 first = (u32)call->arguments[0], second = (u32)call->arguments[1];
	bool has_succeeded = span_is_whole(call->span) && call->result >= 0;

	if (effect == CLOSES || effect == CLOSES_RANGE)
		forget_range(holder, first, effect == CLOSES ? first : second);
	else if (effect == COPIES_OVER && first != second)
		forget_range(holder, second, second);
	/* The three standard ones are hardly ever closed by it. */
	else if (effect == EXECUTES && call->span.end && !call->result)
		forget_range(holder, STANDARD_DESCRIPTORS, UINT64_MAX);
	if (has_succeeded && effect == OPENS)
		set(holder, (u64)call->result, call->path ? copy_text(call->path) : NULL,
		    call->path ? call->span.end : 0);
	else if (has_succeeded && (effect == COPIES || effect == COPIES_OVER))
		copy_descriptor(files, pid, call);
}

void open_files_fork(struct open_files *files, s32 parent, s32 child, u64 time)
{
	struct file_holder *from = holder_for(files, parent), *to = holder_for(files, child);

	to->paired.exited = 0;
	forget_range(to, 0, UINT64_MAX);
	vector_foreach(file, &from->files)
		if (file->name && file->since <= time)
			set(to, (u64)(file - from->files.items), copy_text(file->name), time);
}

void open_files_exit(struct open_files *files, s32 pid, u64 time)
{
	pairing_exit(&files->processes, &holder_for(files, pid)->paired, time);
	pairing_forget(&files->processes, time);
}

void open_files_forget(struct open_files *files)
{
	vector_foreach(holder, &files->processes.threads)
		forget_range((struct file_holder *)*holder, 0, UINT64_MAX);
}

void open_files_free(struct open_files *files)
{
	pairing_free(&files->processes);
}
