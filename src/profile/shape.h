/*
 * Changes a profile's names and stacks to those that people want to read, and back. Every reader of
 * a profile then shows them. The tallies and the frames keep their numbers.
 */
#pragma once

#include "profile/profile.h"

enum readable {
	READABLE_NAMES = 1 << 0, /* short and public ones */
	READABLE_CLONES = 1 << 1, /* count as their function */
	READABLE_START_UP = 1 << 2, /* such frames are left out */
	/* What is inlined from standard libraries counts as its caller's. Any other inlined
	 * function gets the samples in its own code. */
	READABLE_INLINED = 1 << 3,
	READABLE_IDLE = 1 << 4, /* see idle_threads.h */
	READABLE_ALL = (1 << 5) - 1,
};

/* As they were typed; each may be NULL. */
struct shape_options {
	const char *readable; /* a list of parts, or empty for all */
	const char *focus, *ignore, *hide;
	bool wakers;
};

enum { PATTERN_FOCUS, PATTERN_IGNORE, PATTERN_HIDE, PATTERN_COUNT };

/* A zero-filled one changes nothing. */
struct shape {
	unsigned readable;
	bool knows_both_names; /* filters take the readable names, even while they are not shown */
	bool wakers; /* see NEED_WAKER_STACKS; this part cannot be undone */
	regex_t *patterns[PATTERN_COUNT]; /* each may be NULL */
};

/* Free it even after an error. */
FALLIBLE struct error *shape_parse(struct shape *shape, const struct shape_options *options);
void shape_free(struct shape *shape);

static inline bool shape_has_patterns(const struct shape *shape)
{
	return shape->patterns[PATTERN_FOCUS] || shape->patterns[PATTERN_IGNORE] ||
	       shape->patterns[PATTERN_HIDE];
}

/* What the profile must be loaded with. The shape may be NULL. */
unsigned shape_needs(const struct shape *shape);

/* Undoes any earlier shape first. For READABLE_INLINED the frames must have their source files,
 * which they do if the profile's options had that, or after profile_add_lines(). */
void profile_shape(struct profile *profile, const struct shape *shape);

/* Takes a profile's shape off it, and makes `shaped` a view of it as it was. The view is only to be
 * read, also while the profile gets another shape, and it must not outlive that. */
void profile_split_off_shape(struct profile *profile, struct profile *shaped);
void shaped_view_free(struct profile *shaped);
