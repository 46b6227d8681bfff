#include "capture/jit_process.h"

#include "base/clock.h"
#include "base/file.h"
#include "kernel/process_root.h"
#include "kernel/target.h"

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

	return (struct jit_process){ pid,
				     inner_pid > 0 ? inner_pid : pid,
				     tick,
				     { user_of(host, pid, geteuid()), now - MIN(age, now) } };
}

int jit_process_open_map(const struct host *host, const struct jit_process *process, int tmp)
{
	AUTO_FREE char *name = format_text("perf-%d.map", process->inner_pid);
	u32 user = process->owner.user;

	/* A server may have given up its privileges since it began to generate code. */
	if (start_tick(host, process->pid) == process->start_tick)
		user = user_of(host, process->pid, user);
	return jit_file_accept(root_open_file(host, tmp, name, LINKS_REFUSED), &process->owner,
			       user);
}
