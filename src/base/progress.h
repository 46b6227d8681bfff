/* A line among the notices that appears once work has lasted a moment, and only on a terminal. */
#pragma once

#include "base/notices.h"

struct progress {
	int fd;
	const char *label;
	u64 next_time; /* 0 when there is no terminal */
	bool shown;
};

struct progress progress_begin(const struct notices *notices, const char *label);
/* With a total of 0, `done` is shown as megabytes. Call it from one thread at a time. */
void progress_update(struct progress *progress, u64 done, u64 total);
void progress_end(struct progress *progress);
