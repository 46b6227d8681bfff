/* A thread's latest context switches, which tell how long it has slept. */
#pragma once

#include "kernel/ring.h"

/* A zero-filled one is closed, and knows nothing. */
struct switch_log {
	struct ring ring;
};

void switch_log_open(struct switch_log *log, int tid);
void switch_log_close(struct switch_log *log);

/* For a thread that has come to a stop: the time by clock_now() at which it fell into the sleep
 * that it has just been woken from. If there was none, that of the stop. 0 if it is not known. */
u64 switch_log_sleep_start(const struct switch_log *log);
