/*
 * One writer to a recording's name. Whoever writes the file holds flock() on it, and only who holds
 * that moves the file. So the lock goes when its process does, and leaves nothing behind.
 */
#pragma once

#include "base/error.h"
#include "base/signal_watch.h"

/* Opens an empty, locked file to write, and keeps an earlier one as PATH.old. A FIFO or a device is
 * only opened. */
FALLIBLE struct error *file_claim(const char *path, const struct signal_watch *signals, int *fd);
/* For who writes anything else there: an error if the file is claimed. */
FALLIBLE struct error *file_check_unclaimed(const char *path);
/* For the holder: gives the file its lasting name, and puts an empty, locked one in its place, so
 * that the name is never free. That replaces *fd. */
FALLIBLE struct error *file_claim_next(const char *path, const char *lasting, int *fd);

/* The files of a recording that is a directory. */
#define RECORDING_PART_PATTERN "data(\\.[0-9]+)?"

/* Renames a recording at that name, which may be such a directory, to PATH.old. */
FALLIBLE struct error *file_move_aside(const char *path);
