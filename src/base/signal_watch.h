/*
 * The signals that the command has routed to descriptors, so that a measurement ends in good order.
 * They no longer end the process, so whatever waits without a bound must wait for them too. A
 * signal that means "stop" is never taken off, and so every thread can see it.
 */
#pragma once

#include "base/error.h"

#include <signal.h>

/* Zero-filled or NULL, nothing is watched. */
struct signal_watch {
	bool active;
	sigset_t stopping;
	int stops; /* readable once one of those has come */
	int events; /* gives SIGCHLD, and SIGUSR2 unless that means "stop" */
};

/* The signal that has told us to stop, or 0. */
int signal_watch_stop(const struct signal_watch *watch);
/* Empties `events`. True if SIGUSR2 has come. */
bool signal_watch_take_events(const struct signal_watch *watch);
/* As file_write_all(), but after a "stop" it gives up on a reader that takes nothing, with
 * ECANCELED. */
bool signal_watch_write(const struct signal_watch *watch, int fd, const void *bytes, size_t size);
/* The error for a write that has just failed. */
MAKES_ERROR struct error *error_writing(const char *name);
/* As open(), but the wait for a FIFO's reader ends at a "stop", with EINTR. */
int signal_watch_open(const struct signal_watch *watch, const char *path, int flags, mode_t mode);
