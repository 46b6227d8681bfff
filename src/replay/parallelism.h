/* How many of a recording's threads were running at each moment, from its context switches. */
#pragma once

#include "replay/pairing.h"
#include "replay/recording.h"

struct parallelism {
	VECTOR(struct level_change) changes;
	s32 at_start, level;
	struct pairing threads; /* of their spans, only the kind matters */
};

struct level_change {
	u64 time;
	s32 level; /* less that at the start */
};

/* Makes a pass over the recording. Free it even after an error. */
FALLIBLE struct error *parallelism_read(struct parallelism *parallelism,
					struct recording *recording);
/* Instead, for records as they come. Then it knows only the present, and forgets ended threads. */
void parallelism_follow(struct parallelism *parallelism, const struct header *header,
			const struct record *record);
void parallelism_free(struct parallelism *parallelism);
/* At least one, since it is asked for a sample. */
u32 parallelism_at(const struct parallelism *parallelism, u64 time);
