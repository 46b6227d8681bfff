/* Takes Intel PT from the rings. Its pieces are too large for the pipeline, and go around it. */
#pragma once

#include "base/workers.h"
#include "capture/sampler.h"
#include "perfdata/writer.h"

struct tracer {
	const struct sampler *sampler;
	struct queue pieces;
};

/* For the thread that drains the rings. The first does nothing in snapshot mode, and the second
 * only then. */
void tracer_drain(struct tracer *tracer);
void tracer_snapshot(struct tracer *tracer, bool goes_on);

/* For the thread that writes: the records that start a file, and the pieces that have come. */
void tracer_announce(const struct tracer *tracer, struct output *records);
FALLIBLE struct error *tracer_write(struct tracer *tracer, struct writer *writer);
void tracer_free(struct tracer *tracer);
