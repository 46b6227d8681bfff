/* For the commands that show one event of a profile. */
#pragma once

#include "profile/profile.h"

/* The event of a recording that stands for one of another: by name, or else by kind. NULL if there
 * is none. */
const struct event *find_like_event(const struct header *header, const char *name,
				    const struct perf_event_attr *attr);
/* The one that is like an earlier file's, or that has the name, or else the first with samples.
 * Both may be NULL. */
FALLIBLE struct error *choose_event(const struct profile *profile, const char *name,
				    const struct event *earlier, struct notices *notices,
				    const struct event **event);
