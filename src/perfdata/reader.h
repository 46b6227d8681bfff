/*
 * Reads a recording as blocks of records, in the order in which they are stored. Whatever the input
 * was (file or pipe, compressed, of the other byte order), a block holds plain native records that
 * have passed record_fault(). Memory use does not depend on the size of the input.
 */
#pragma once

#include "perfdata/header.h"
#include "perfdata/record.h"
#include "perfdata/sample_runs.h"

struct reader;

enum reader_flags {
	READ_FORCE = 1, /* also a file of another user */
	READ_TWICE = 2, /* reader_rewind() will be called */
};

FALLIBLE struct error *reader_open(const char *path, unsigned flags, struct reader **reader);
/* A second reader of a seekable input, at its start. */
FALLIBLE struct error *reader_open_again(const struct reader *reader, struct reader **again);
void reader_close(struct reader *reader);

/* A pipe's header grows as its records are read. */
const struct header *reader_header(const struct reader *reader);
/* See header_show_hidden(). */
void reader_show_hidden(struct reader *reader);
/* Whether reader_rewind() works, and the input ends without waiting for a recorder. */
bool reader_is_seekable(const struct reader *reader);
/* The size of the input, or 0 if it is not known. */
u64 reader_size(const struct reader *reader);

/* The block lasts until the next call. Its data is NULL at the end. */
FALLIBLE struct error *reader_next(struct reader *reader, struct block *block);
/* For a pass that has no use for samples. After the first function, the second steps over a run if
 * one is next, and else gives NULL. */
void reader_find_runs(struct reader *reader, struct progress *progress);
const struct sample_run *reader_skip_run(struct reader *reader);
/* Reads to the end, for what the records add to the header. */
FALLIBLE struct error *reader_skip_all(struct reader *reader);

/* After a pass to the end: starts another. */
void reader_rewind(struct reader *reader);
/* reader_next() for a later pass, from any number of threads. The block lives in `buffer`. */
FALLIBLE struct error *reader_take(struct reader *reader, struct output *buffer,
				   struct block *block);

/* Appends bytes of a seekable input, such as those that follow a trace's record; fewer at its end.
 */
FALLIBLE struct error *reader_read_at(struct reader *reader, u64 offset, u64 size,
				      struct output *out);
/* Before a pass: adds an event whose samples will be decoded from a trace. */
const struct event *reader_add_event(struct reader *reader, const struct perf_event_attr *attr,
				     const char *name, u64 id);
/* Messages will call it so. The name must outlive the reader. */
void reader_rename(struct reader *reader, const char *name);

MAKES_ERROR struct error *reader_damaged(const struct reader *reader, u64 offset,
					 const char *fault);
/* Tells the user if the recording is cut short or unfinished. */
void reader_warn(const struct reader *reader, struct notices *notices);
