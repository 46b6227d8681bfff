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

struct keeper;

FALLIBLE struct error *keeper_new(const struct capture_options *options, struct keeper **keeper);
/* Waits for the copies, and adds those of the JIT compilers' files. Returns the first failure to
 * make one. */
FALLIBLE struct error *keeper_finish(struct keeper *keeper);
void keeper_free(struct keeper *keeper);

/* For the thread that drains the rings: opens each mapped file, and puts its build id in its
 * record. */
void keeper_hold(struct keeper *keeper, struct output *records);

/* These are for any thread. Copies are made in the background unless `wait` is set. */
void keeper_store(struct keeper *keeper, const struct binary *binary, bool wait);
void keeper_store_kernel(struct keeper *keeper);
/* A new descriptor for a binary that is held, or -1. It fits binary_settings.open_held. */
int keeper_open(void *keeper, const struct binary *binary);
/* Lets go of a binary. It fits catalog_sweep(). */
void keeper_release(void *keeper, const struct binary *binary);
bool keeper_has_jit_dumps(const struct keeper *keeper);
