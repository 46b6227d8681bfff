/*
 * The thread between the rings and the file. It puts records in time order, follows the processes,
 * unwinds, notes which binaries get samples, and writes. Whatever it waits for, the rings go on
 * being drained.
 */
#pragma once

#include "capture/keeper.h"
#include "capture/options.h"
#include "perfdata/writer.h"

struct pipeline;

struct capture_totals {
	u64 samples, lost, throttles;
};

/* `live` has the attrs as they were opened, and `header` as they are stored. */
FALLIBLE struct error *pipeline_start(const struct capture_options *options,
				      const struct header *live, struct header *header,
				      struct writer *writer, struct keeper *keeper,
				      struct pipeline **pipeline);
/* Takes the records of one pass over all the rings, which may be none, and leaves `records` empty.
 */
void pipeline_put(struct pipeline *pipeline, struct output *records);
/* Writing has failed, so there is no point in going on. */
bool pipeline_has_failed(const struct pipeline *pipeline);

/* Deep stacks wait for snapshots, and each round gives the chance of one. */
bool pipeline_wants_rounds(const struct pipeline *pipeline);

/* Writes all that is left, and adds the build ids and the time span to the header. */
FALLIBLE struct error *pipeline_finish(struct pipeline *pipeline, struct capture_totals *totals);
/* Tells the user what is off in the recording. */
void pipeline_note(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);
