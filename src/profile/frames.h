/*
 * Turns addresses into a profile's frames: resolves each once, expands inlined functions, and
 * numbers the functions. For the two makers of profiles, gather.c and live.c.
 */
#pragma once

#include "profile/profile.h"

enum address_role {
	ADDRESS_IN_CHAIN,
	ADDRESS_AFTER_CALL, /* in a chain too; its line is that of the byte before */
	ADDRESS_SAMPLED,
	ADDRESS_SAMPLED_LATE, /* only where that makes a difference */
};

/* Starts on a profile's frames. Returns whether lines or inlines will be looked up, without which
 * ADDRESS_AFTER_CALL makes no difference. */
bool frames_begin(struct profile *profile);
/* Adds a frame and returns its number. `site` may be NULL. */
u32 frames_add(struct profile *profile, const struct site *site, u64 ip, u8 cpumode,
	       enum address_role role);
/* Call it once every tally has a stack of such numbers. */
void frames_finish(struct profile *profile);

/* All three steps, for tallies that hold raw chains. */
void frames_from_chains(struct profile *profile);

static inline const struct perf_event_attr *tally_attr(const struct profile *profile,
						       const struct tally *tally)
{
	return &profile->recording->header->events.items[tally->context->event]->attr;
}

static inline enum address_role sampled_role(const struct profile_options *options,
					     const struct perf_event_attr *attr)
{
	return options->needs & NEED_TYPES && attr_has_skid(attr) ? ADDRESS_SAMPLED_LATE :
								    ADDRESS_SAMPLED;
}
