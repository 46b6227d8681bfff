/*
 * What belongs to the whole process: how it ends, its limits, its heap and its priority. No layer
 * below cmd touches these. signals.h and tty.h have the rest.
 */
#pragma once

#include "base/error.h"

/* Tunes the heap, and turns what cannot be passed up, such as a lack of memory, into a message and
 * an exit. */
void process_prepare(void);
/* Raises the soft limit on open files to the hard one. Returns the former, or 0. */
u64 process_raise_file_limit(void);

/* `restore` puts the terminal back before such a message. It must be safe in a signal handler. */
void before_dying(void (*restore)(void));
/* The exit status of a failure: 1, unless a command gives that another meaning. */
void set_failure_status(int status);
int failure_status(void);

/* Whether a thread could take this real-time priority. */
FALLIBLE struct error *priority_check(int real_time);
/* Gives the calling thread, and the threads that it starts from now on, that priority; or with 0
 * the least nice value, if we may. */
void priority_raise(int real_time);

/* Of the calling thread. */
struct priority {
	int policy, real_time, nice;
};

struct priority priority_now(void);
void priority_restore(struct priority priority);
