#include "kernel/signal_masks.h"

#include "base/file.h"

static u64 read_mask(const char *status, const char *heading)
{
	const char *line = strstr(status, heading);

	return line ? strtoull(line + strlen(heading), NULL, 16) : 0;
}

bool signal_masks_read(const struct host *host, int tid, struct signal_masks *masks)
{
	AUTO_FREE char *status = file_read_value("%s/%d/status", host->procfs, tid);

	if (!status || strstr(status, "\nState:\tZ"))
		return false;
	*masks = (struct signal_masks){ read_mask(status, "\nSigBlk:"),
					read_mask(status, "\nSigIgn:"),
					read_mask(status, "\nSigCgt:") };
	return true;
}

bool signal_masks_catch(const struct signal_masks *masks, int signal)
{
	return masks->caught & ~masks->blocked & BIT(signal - 1);
}

bool signal_masks_ignore(const struct signal_masks *masks, int signal)
{
	bool by_default =
		signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;

	return (by_default ? ~masks->caught : masks->ignored) & BIT(signal - 1);
}
