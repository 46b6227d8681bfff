/* Plays a recording with the samples that its Intel PT gives, in time order among its own records.
 */
#pragma once

#include "hwtrace/synthesis.h"

struct hwtrace;

/* Gives NULL for a recording without such a trace. The header gains the new samples' events. */
FALLIBLE struct error *hwtrace_open(struct recording *recording, const struct itrace *wanted,
				    struct hwtrace **trace);
void hwtrace_close(struct hwtrace **trace);
/* Once. The recording's counts then have the errors of decoding, and no trace that is undecoded. */
FALLIBLE struct error *hwtrace_play(struct hwtrace *trace, struct sink sink);
