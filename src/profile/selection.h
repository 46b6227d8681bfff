/* The tallies that a view or an export looks at, and their sums by function. */
#pragma once

#include "profile/columns.h"

/* Events that are shown side by side. */
struct event_range {
	u32 first, count;
	bool forced; /* they were not recorded as a group */
};

typedef VECTOR(struct event_range) event_range_vector;

/* One range for each recorded group, or with CHOICE_NO each event; CHOICE_YES joins ungrouped ones.
 */
void event_ranges(const struct profile *profile, enum choice group, bool with_empty,
		  event_range_vector *ranges);

struct selection {
	const struct profile *profile;
	struct event_range events;
	const struct filter *zoom;
	u32_vector tallies;
	struct weight *totals; /* by event: of all samples, also those that the filters leave out */
};

/* Takes the samples that pass the profile's filter and `zoom`, which may be NULL. Filters on code
 * look at the sampled address. */
void selection_make(struct selection *selection, const struct profile *profile,
		    struct event_range events, const struct filter *zoom);
void selection_free(struct selection *selection);

struct hot_function {
	const struct location *location; /* any of its own */
	u64 period, any_period; /* of the first event, and of all */
	u32_vector tallies;
};

typedef VECTOR(struct hot_function) hot_function_vector;

/* The functions with samples or branches of their own, heaviest first. */
void selection_functions(const struct selection *selection, hot_function_vector *functions);
void hot_functions_free(hot_function_vector *functions);
/* In a readable profile, a function may have several symbols. This is in the one with most of its
 * samples. */
const struct location *hottest_location(const struct profile *profile, const struct frame *frame);

static inline const struct tally *selected_tally(const struct selection *selection, u32 index)
{
	return &selection->profile->tallies.items[index];
}
