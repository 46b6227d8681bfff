/* A selector opened in the kernel: one descriptor for each CPU and thread of the target. */
#pragma once

#include "kernel/selector.h"
#include "kernel/target.h"

struct counter {
	struct selector *selector;
	/* By CPU, then by thread. -1 where the thread has gone or the event does not run on the
	 * CPU. */
	int *fds;
	size_t cpu_count, thread_count;
	bool kept_to_user; /* the kernel refused more */
};

static inline int counter_fd(const struct counter *counter, size_t cpu_index, size_t thread_index)
{
	return counter->fds[cpu_index * counter->thread_count + thread_index];
}

#define counter_foreach_fd(fd, counter)                                                      \
	for (const int *fd = (counter)->fds;                                                 \
	     (fd) && (fd) < (counter)->fds + (counter)->cpu_count * (counter)->thread_count; \
	     (fd)++)                                                                         \
		if (*(fd) >= 0)

/*
 * Opens the selector, in a leader's group if one is given. Where the kernel refuses, it tries
 * without features that are optional and without the kernel's own time, and changes the selector
 * to match. An error has the kernel's errno, names the setting at fault, and gives the remedy.
 */
FALLIBLE struct error *counter_open(struct counter *counter, const struct host *host,
				    const struct target *target, struct selector *selector,
				    const struct counter *leader);
void counter_close(struct counter *counter);
void counter_enable(const struct counter *counter, bool enable);
u64 counter_id(int fd);

/* Whether an error from counter_open() means that this machine has no such event. */
bool counter_is_unsupported(const struct error *error);
