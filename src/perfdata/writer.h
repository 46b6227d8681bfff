/*
 * Writes a recording, as a file or as a pipe.
 *
 * After each writer_flush() a file's header counts exactly the whole records on disk, so the file
 * opens, in perf too, if the process is killed or the disk fills. The features are added at the
 * end.
 */
#pragma once

#include "base/signal_watch.h"
#include "perfdata/header.h"
#include "perfdata/hwtrace_format.h"
#include "perfdata/record.h"

struct writer;

/*
 * "-" is standard output, in pipe format. Any other path goes through file_claim(). A zstd level
 * of 0 means no compression. The header must have its events, and must outlive the writer.
 */
FALLIBLE struct error *writer_open(const char *path, const struct signal_watch *signals,
				   struct header *header, int zstd_level, struct writer **writer);
/* The same for a file that the caller has claimed. The descriptor stays the caller's. */
FALLIBLE struct error *writer_open_on(int fd, const char *path, const struct signal_watch *signals,
				      struct header *header, int zstd_level,
				      struct writer **writer);
/* Flushes, adds the header's features as they now stand, and frees the writer. */
FALLIBLE struct error *writer_close(struct writer *writer, u64 *size);

/* Where the caller appends whole records. */
struct output *writer_buffer(struct writer *writer);
/* Writes what has been appended. Records of a tool's types are never compressed. */
FALLIBLE struct error *writer_flush(struct writer *writer);

/* Flushes, and then adds a piece of a hardware trace. The record's header and size are filled in.
 */
FALLIBLE struct error *writer_add_trace(struct writer *writer, struct trace_record piece,
					const struct output *bytes);
/* What has been written so far, in bytes. */
u64 writer_size(const struct writer *writer);

/* A string in a feature section. */
void feature_add_text(struct output *section, const char *text);
/* Stores a section in the header and empties it for the next. */
void feature_commit(struct header *header, enum feature feature, struct output *section);
