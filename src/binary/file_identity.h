/*
 * What tells apart files that have one path and no build id, such as two containers' /server.
 *
 * The kernel gives a device, an inode and its generation. Those stay the same when a file is
 * overwritten, and differ between copies of it, so the recorder replaces the generation by a stamp:
 * a mark, a hash of the file's size, start and end, and a hash of its time.
 */
#pragma once

#include "perfdata/record.h"

u64 file_stamp(int fd);
bool file_is_stamped(const struct file_identity *file);
/* A made-up build id for the cache, if the file is stamped. No recording lists it, since perf would
 * then refuse the file. */
struct build_id file_cache_id(const struct file_identity *file);
/* Whether they cannot be one file. */
bool files_differ(const struct file_identity *one, const struct file_identity *other);
/* Whether their stamps differ in nothing but the time. */
bool files_may_be_copies(const struct file_identity *one, const struct file_identity *other);
/* Whether an open file may be the one that was mapped. */
bool file_is_the_one(int fd, const struct file_identity *file);
/* Whether it may be a copy of that one, which has another inode and time. */
bool file_may_be_copy(int fd, const struct file_identity *file);
