#include "base/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DELAY (250 * NS_PER_MS)
#define INTERVAL (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

struct progress progress_begin(const struct notices *notices, const char *label)
{
	if (!notices || notices->diverted || !isatty(notices->fd))
		return (struct progress){ 0 };
	return (struct progress){ notices->fd, label, clock_now() + FIRST_DELAY };
}

void progress_update(struct progress *progress, u64 done, u64 total)
{
	if (!progress->next_time || clock_now() < progress->next_time)
		return;
	progress->next_time = clock_now() + INTERVAL;
	progress->shown = true;
	if (total)
		dprintf(progress->fd, CLEAR_LINE "%s: %.0f%%", progress->label,
			100.0 * (double)done / (double)total);
	else
		dprintf(progress->fd, CLEAR_LINE "%s: %llu MB", progress->label, done / MIB);
}

void progress_end(struct progress *progress)
{
	if (progress->shown)
		dprintf(progress->fd, CLEAR_LINE);
	progress->shown = false;
}
