/*
 * Holds on to the binaries of a live recording, and copies those that get samples into the cache.
 *
 * A file is opened the moment its mapping is announced, through the process's own root, so that it
 * is ours even if the process is in a container, or the file is deleted or replaced right after.
 * It is closed when no process has it any more. A JIT compiler goes on writing its map or dump, so
 * those are copied last: when their process is gone, and when a file of the recording ends.
 */
#pragma once

#include "binary/catalog.h"
#include "capture/options.h"
#include "capture/shared_fd.h"
#include "perfdata/record.h"

struct open_binaries;

FALLIBLE struct error *open_binaries_new(const struct capture_options *options,
					 struct open_binaries **held);
/* Waits for the copies. Returns the first failure to make one. */
FALLIBLE struct error *open_binaries_finish(struct open_binaries *held);
void open_binaries_free(struct open_binaries *held);
/* For others that open files while we record. */
struct fd_budget *open_binaries_budget(struct open_binaries *held);

/* For any thread, while a process or its zombie is there: notes if it has given up being root, so
 * that its map may be another user's. It does nothing for a process without generated code. */
void open_binaries_note_user(struct open_binaries *held, s32 pid);

/* Whether the next function has anything to do. */
bool open_binaries_want(const struct block *records);
/* For one thread, ahead of the pipeline: opens each mapped file, and puts its build id or its stamp
 * in its record. The records are from the round with that number. */
void open_binaries_hold(struct open_binaries *held, const struct block *records, u64 round);

/* The rest is for the pipeline's thread. Copies are made in the background unless `wait` is set. */
void open_binaries_store(struct open_binaries *held, const struct binary *binary, bool wait);
void open_binaries_store_kernel(struct open_binaries *held);
void open_binaries_store_jit_files(struct open_binaries *held);
/* Whether the cache has lost entries, so that what was stored may have to be stored again. */
bool open_binaries_have_evicted(const struct open_binaries *held);
/* Has binaries found through what is held. */
void open_binaries_serve(struct open_binaries *held, struct binary_settings *settings);
/* Closes the files of all binaries but those that are KEPT_WHOLE. Those that were mapped in the
 * round `unapplied` or later stay, since their binaries are still to come. */
void open_binaries_sweep(struct open_binaries *held, const struct catalog *catalog,
			 const struct pair_map *kept, u64 unapplied);
/* Whether half of the descriptors that it may hold are in use. */
bool open_binaries_are_many(const struct open_binaries *held);
bool open_binaries_has_jit_dumps(const struct open_binaries *held);

/* Makes a record say which binary it maps. */
void mmap2_identify(struct mmap2_record *record, const struct build_id *id,
		    const struct file_identity *file);
