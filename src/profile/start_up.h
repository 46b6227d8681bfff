/* The frames through which every thread of a program starts, and which say nothing of it. */
#pragma once

#include "profile/profile.h"

enum start_up {
	START_UP_NO = 1,
	START_UP_YES,
	START_UP_IF_FOLLOWED, /* by one that surely is, as Rust's and Python's own main are */
	START_UP_UNLESS_ALONE, /* a C library's nameless code, if the stack is known to be whole */
};

enum start_up frame_start_up(const struct frame *frame);
