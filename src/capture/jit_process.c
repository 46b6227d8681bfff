#include "capture/jit_process.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/process_root.h"
#include "kernel/target.h"

#include <sys/stat.h>
#include <unistd.h>

/* In /proc/PID/stat, counted from the end of the name. */
#define START_FIELD 20
#define UNSEEN_LIFE NS_PER_SECOND

static u64 start_tick(const struct host *host, s32 pid)
{
	AUTO_FREE char *line = file_read_value("%s/%d/stat", host->procfs, pid);
	const char *field = line ? strrchr(line, ')') : NULL;

	for (int i = 0; field && i < START_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

/* The last of the four is the one that new files get. */
static u32 user_of(const struct host *host, s32 pid, u32 otherwise)
{
	AUTO_FREE char *status = file_read_value("%s/%d/status", host->procfs, pid);
	char *field = status ? strstr(status, "\nUid:") : NULL;
	u32 user = otherwise;

	field = field ? field + strlen("\nUid:") : NULL;
	for (int i = 0; field && i < 4; i++)
		user = (u32)strtoul(field, &field, 10);
	return user;
}

struct jit_process jit_process_look(const struct host *host, s32 pid)
{
	int inner_pid = procfs_status_number(host, pid, "NSpid");
	u64 tick = start_tick(host, pid), now = clock_ns(CLOCK_REALTIME);
	u64 age = tick ? clock_ns(CLOCK_BOOTTIME) -
				  tick * (NS_PER_SECOND / (u64)sysconf(_SC_CLK_TCK)) :
			 UNSEEN_LIFE;
	u32 user = user_of(host, pid, geteuid());

	return (struct jit_process){
		pid, inner_pid > 0 ? inner_pid : pid, tick, { user, now - MIN(age, now) }, user
	};
}

u32 jit_process_later_user(const struct host *host, const struct jit_process *process)
{
	u32 user = user_of(host, process->pid, process->owner.user);

	return user != process->owner.user &&
			       start_tick(host, process->pid) == process->start_tick ?
		       user :
		       process->other_user;
}

static int open_map(const struct host *host, const struct jit_process *process, int tmp)
{
	AUTO_FREE char *name = format_text("perf-%d.map", process->inner_pid);

	return root_open_file(host, tmp, name, LINKS_REFUSED);
}

u32 jit_process_earlier_user(const struct host *host, const struct jit_process *process, int tmp)
{
	AUTO_CLOSE int fd = open_map(host, process, tmp);
	SCOPED(text_vector_free) text_vector numbers = { 0 };
	struct stat map, opened;

	if (fd < 0 || fstat(fd, &map) || map.st_uid == process->owner.user)
		return process->other_user;
	file_list(&numbers, "%s/%d/fd", host->procfs, process->pid);
	vector_foreach(number, &numbers) {
		AUTO_FREE char *link =
			format_text("%s/%d/fd/%s", host->procfs, process->pid, *number);

		/* A link's own mode tells how the file was opened. */
		if (!stat(link, &opened) && file_is_same(&opened, &map) && !lstat(link, &opened) &&
		    opened.st_mode & S_IWUSR)
			return map.st_uid;
	}
	return process->other_user;
}

int jit_process_open_map(const struct host *host, const struct jit_process *process, int tmp)
{
	return jit_file_accept(open_map(host, process, tmp), &process->owner,
			       jit_process_later_user(host, process));
}
