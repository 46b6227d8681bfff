/*
 * Where notes, warnings and progress go. The command owns this and passes it down, mostly in
 * `struct host`. Any thread may use it. Those who want none of them pass NULL.
 */
#pragma once

#include "base/vector.h"

#include <pthread.h>

struct notices {
	int fd;
	const struct signal_watch *signals; /* or NULL */
	bool stalled;
	pthread_mutex_t mutex;
	text_vector *diverted;
};

/* Tells the user a line or several, with control characters made visible. */
PRINTF(2, 3) void notice(struct notices *notices, const char *format, ...);
/* While a list is set, new lines are added to it and not written. The earlier list is returned. */
text_vector *notices_divert(struct notices *notices, text_vector *list);
