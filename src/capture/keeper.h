/*
 * Holds on to the binaries of a live recording, and copies those that get samples into the cache.
 *
 * A file is opened the moment its mapping is announced, through the process's own root, so that it
 * is ours even if the process is in a container, or the file is deleted or replaced right after.
 */
#pragma once

#include "binary/binary.h"
#include "perfdata/record.h"

struct keeper;

/* `cache` is NULL to keep no copies. */
struct keeper *keeper_new(const struct host *host, const char *cache);
/* Waits for the copies. Returns the first failure to make one. */
FALLIBLE struct error *keeper_free(struct keeper *keeper);

/* For the thread that drains the rings: opens each mapped file, and puts its build id in its
 * record. */
void keeper_hold(struct keeper *keeper, struct output *records);

/* These are for any thread. Copies are made in the background unless `wait` is set. */
void keeper_store(struct keeper *keeper, const struct binary *binary, bool wait);
void keeper_store_kernel(struct keeper *keeper);
