/*
 * The locks and the wakers of blocked time. A waker's stack is counted as a tally of its own, so
 * that it is named like any other, and is then joined to the waits that it has ended.
 */
#pragma once

#include "profile/profile.h"
#include "replay/machine.h"

/* Interned: the variable at that address, or else the address. */
const char *lock_name(struct profile *profile, const struct space *space, u64 address);
/* After naming. */
void wakers_join(struct profile *profile);
