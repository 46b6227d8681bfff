/* Sums the remarks that samples bear about the frames of languages, and makes notes of them. */
#pragma once

#include "perfdata/sample.h"
#include "replay/notes.h"

struct remark {
	const char *text;
	u32 event;
	struct share share;
};

/* A zero-filled one has seen no sample. */
struct remarks {
	VECTOR(struct share) by_event;
	VECTOR(struct remark) list;
};

void remarks_see(struct remarks *remarks, const struct sample *sample);
/* Keeps so many eighths of each weight, and moves all of `newer` into it. */
void remarks_fade(struct remarks *remarks, u32 eighths, struct remarks *newer);
/* Adds a note for each that is on enough of its event's weight. */
void remarks_note(const struct remarks *remarks, const struct header *header, text_vector *notes);
/* Leaves it as new. */
void remarks_free(struct remarks *remarks);
