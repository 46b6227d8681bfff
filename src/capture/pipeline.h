/*
 * What lies between the rings and whoever wants their records. It puts them in time order, follows
 * the processes, and unwinds. Whatever it waits for, the rings go on being drained, and a thread
 * ahead of it goes on opening the files that are mapped.
 */
#pragma once

#include "capture/open_binaries.h"
#include "capture/stack_rewriter.h"
#include "replay/sink.h"

struct pipeline;

/* `live` has the attrs as they were opened, and `header` the features. It takes over the rewriter.
 */
struct pipeline *pipeline_new(const struct capture_options *options, const struct header *live,
			      const struct header *header, struct stack_rewriter *rewriter,
			      struct open_binaries *held, struct sink sink);
void pipeline_free(struct pipeline *pipeline);

/* For the thread that drains the rings. */

/* Takes the records of one pass over all the rings, which may be none, and leaves `records` empty.
 * Those of tasks and mappings are within the first `task_size` bytes. */
void pipeline_put(struct pipeline *pipeline, struct output *records, size_t task_size);
/* The same for samples of the next round. */
void pipeline_put_samples(struct pipeline *pipeline, struct output *records);
/* Waits, for so many nanoseconds at most, until the pipeline has come to the last round. */
void pipeline_await(const struct pipeline *pipeline, u64 longest);
/* The bytes that have been put and not yet taken. */
size_t pipeline_backlog(const struct pipeline *pipeline);
/* The sink has failed, or nobody wants more. */
bool pipeline_has_stopped(const struct pipeline *pipeline);
/* See stack_rewriter_is_in_a_hurry(). */
bool pipeline_wants_rounds(const struct pipeline *pipeline);
/* See stack_rewriter_can_wait(). */
bool pipeline_can_wait(const struct pipeline *pipeline);

/* The work is done either on a thread of its own, from the first call to the second... */
FALLIBLE struct error *pipeline_start(struct pipeline *pipeline);
FALLIBLE struct error *pipeline_finish(struct pipeline *pipeline);
/* ...or by the caller, on what has been put so far. `last` lets out all that still waits. */
FALLIBLE struct error *pipeline_work(struct pipeline *pipeline, bool last);
void pipeline_stop(struct pipeline *pipeline);

/* The rest is for whoever does the work, or for afterwards. */
struct catalog *pipeline_catalog(const struct pipeline *pipeline);
const struct machine *pipeline_machine(const struct pipeline *pipeline);
const struct stack_rewriter *pipeline_rewriter(const struct pipeline *pipeline);
/* Drops all history, the threads that have ended, and the binaries and names that neither the
 * others nor the sink nor `kept` have: see survivors.h. On a thread of its own, the pipeline does
 * this by itself, between rounds. */
void pipeline_forget(struct pipeline *pipeline, struct pair_map *kept);
bool pipeline_has_much_to_forget(const struct pipeline *pipeline);
