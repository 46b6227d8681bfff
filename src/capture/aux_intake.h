/* Takes a trace from the rings. Its pieces are too large for the pipeline, and go around it. */
#pragma once

#include "base/workers.h"
#include "capture/sampler.h"
#include "perfdata/writer.h"

struct aux_intake {
	const struct sampler *sampler;
	struct queue pieces;
	bool has_begun;
};

/* For the thread that drains the rings. The first does nothing in snapshot mode, and the second
 * only then. */
void aux_intake_drain(struct aux_intake *aux, bool goes_on);
void aux_intake_snapshot(struct aux_intake *aux, bool goes_on);

/* For the thread that writes: the records that start a file, and the pieces that have come. */
void aux_intake_announce(const struct aux_intake *aux, struct output *records);
FALLIBLE struct error *aux_intake_write(struct aux_intake *aux, struct writer *writer);
void aux_intake_free(struct aux_intake *aux);
