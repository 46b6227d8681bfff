/* Pairs the samples of the probes of --span into calls, and passes all else on. */
#pragma once

#include "capture/options.h"
#include "replay/sink.h"

struct call_marker;

/* `stored` has the events of the file. */
struct call_marker *call_marker_new(const struct capture_options *options,
				    const struct header *stored, struct sink next);
void call_marker_free(struct call_marker *marker);
struct sink call_marker_sink(struct call_marker *marker);
/* After the last record. */
FALLIBLE struct error *call_marker_finish(struct call_marker *marker);
