/*
 * Holds on to the binaries of a live recording, and copies those that get samples into the cache.
 *
 * A file is opened the moment its mapping is announced, through the process's own root, so that it
 * is ours even if the process is in a container, or the file is deleted or replaced right after.
 */
#pragma once

#include "binary/binary.h"
#include "capture/options.h"
#include "perfdata/record.h"

struct open_binaries;

FALLIBLE struct error *open_binaries_new(const struct capture_options *options,
					 struct open_binaries **held);
/* Waits for the copies, and adds those of the JIT compilers' files. Returns the first failure to
 * make one. */
FALLIBLE struct error *open_binaries_finish(struct open_binaries *held);
void open_binaries_free(struct open_binaries *held);

/* For the thread that drains the rings: opens each mapped file, and puts its build id in its
 * record. */
void open_binaries_hold(struct open_binaries *held, struct output *records);

/* These are for any thread. Copies are made in the background unless `wait` is set. */
void open_binaries_store(struct open_binaries *held, const struct binary *binary, bool wait);
void open_binaries_store_kernel(struct open_binaries *held);
/* A new descriptor for a binary that is held, or -1. It fits binary_settings.open_held. */
int open_binaries_open(void *held, const struct binary *binary);
/* Lets go of a binary. It fits catalog_sweep(). */
void open_binaries_release(void *held, const struct binary *binary);
bool open_binaries_has_jit_dumps(const struct open_binaries *held);
