/* What another process's thread does about each signal. */
#pragma once

#include "kernel/host.h"

struct signal_masks {
	u64 blocked, ignored, caught;
};

/* False if the thread has ended. */
bool signal_masks_read(const struct host *host, int tid, struct signal_masks *masks);
/* Whether it would run a handler now. */
bool signal_masks_catch(const struct signal_masks *masks, int signal);
/* By its own choice, or by default. */
bool signal_masks_ignore(const struct signal_masks *masks, int signal);
