/* The frames of a wall-clock profile that stand for no code. Each is a made-up address of the
 * kernel's, which a record names. */
#pragma once

#include "perfdata/header.h"

#define STAND_IN_START 0xffffffffffffe000ULL
#define STAND_IN_SIZE 16

enum stand_in {
	UNSEEN, /* these four stand in for a stack */
	TOO_SHORT,
	DENIED,
	IN_KERNEL,
	WOKEN_BY, /* it ends a waker's stack */
	BY_INTERRUPT,
	BY_STRANGER,
	BY_EXIT,
	STAND_IN_COUNT
};

extern const char *const stand_in_names[STAND_IN_COUNT];

static inline u64 stand_in_address(enum stand_in kind)
{
	return STAND_IN_START + (u64)kind * STAND_IN_SIZE;
}

/* Appends the records that name them. */
void stand_ins_name(const struct header *stored, struct output *records);
