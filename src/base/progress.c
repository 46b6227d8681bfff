#include "base/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DELAY (250 * NS_PER_MS)
#define INTERVAL (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

struct progress progress_begin(const char *label)
{
	return (struct progress){ label, isatty(STDERR_FILENO) ? clock_now() + FIRST_DELAY : 0,
				  false };
}

void progress_update(struct progress *progress, u64 done, u64 total)
{
	if (!progress->next_time || clock_now() < progress->next_time)
		return;
	progress->next_time = clock_now() + INTERVAL;
	progress->shown = true;
	if (total)
		fprintf(stderr, CLEAR_LINE "%s: %.0f%%", progress->label,
			100.0 * (double)done / (double)total);
	else
		fprintf(stderr, CLEAR_LINE "%s: %llu MB", progress->label, done / MIB);
}

void progress_end(struct progress *progress)
{
	if (progress->shown)
		fputs(CLEAR_LINE, stderr);
	progress->shown = false;
}
