/* Threads or processes that start their work together, once all of them are there. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Gives an errno, or 0. */
typedef int crew_work(void *context, size_t index);

struct crew {
	/* The caller sets these. */
	crew_work *work;
	void *context;
	bool of_processes;

	int gate[2], arrivals[2];
	struct crew_member *members;
	size_t count;
};

/* Returns when so many are waiting. After an error, none is left. */
FALLIBLE struct error *crew_gather(struct crew *crew, size_t count);
void crew_release(struct crew *crew);
/* Waits for the end of their work. An error is that of the first one that has failed. */
FALLIBLE struct error *crew_finish(struct crew *crew);
/* All three. `elapsed` is the time of the work. */
FALLIBLE struct error *crew_run(struct crew *crew, size_t count, u64 *elapsed);
