/*
 * The calls through which most of a function's samples came, shortened to those that a user knows:
 * their own functions, and the first function of each library that those call.
 */
#pragma once

#include "profile/code_kinds.h"
#include "profile/table.h"

typedef VECTOR(struct passage) passage_vector;

struct hot_path {
	VECTOR(const struct frame *) frames; /* innermost first, without the function itself */
	u64 period; /* of the samples that came this way */
	bool goes_on; /* further out, the stacks part ways */
};

/* Each passage skips the frames inside the function. `kinds` is by frame. */
void hot_path_find(struct hot_path *path, const struct profile *profile, const u8 *kinds,
		   const passage_vector *passages);

/* Equal for the frames of a function; and for a binary's code that not even a start can name. */
static inline u64 frame_group(const struct frame *frame)
{
	return frame->name || frame->cut ?
		       frame->function :
		       KEY(frame->location ? frame->location->dso->name : NULL) | BIT(63);
}
