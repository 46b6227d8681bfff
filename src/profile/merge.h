/* Makes one profile of several that have the same events. */
#pragma once

#include "profile/builder.h"

/* May change the period, the samples and `first` of a copy of a tally. False leaves it out. */
typedef bool tally_weigher(void *context, struct tally *tally);

/* The caller sets builder.profile, which has its options and description, and no tallies. */
struct merger {
	struct profile_builder builder;
	struct pair_map frames, tallies; /* by their keys */
	struct intern_pool keys;
};

/* Equal stacks become one, also those of processes that have a binary in different places. Moments
 * and notes are not taken. The other profile must last until the merger is finished. */
void merger_add(struct merger *merger, const struct profile *other, tally_weigher *weigh,
		void *context);
void merger_finish(struct merger *merger);
