/*
 * A debug register that tells whether a thread has written to a word. It fires once, sends the
 * thread no signal, and needs no more privilege than sampling does. A zero-filled one is closed.
 */
#pragma once

#include "base/clock.h"

struct watchpoint {
	int fd;
	bool is_open; /* it closes once it is found to have fired */
	u64 quiet_until; /* the thread has not written there from the opening until this time */
};

/* Sets errno. */
bool watchpoint_open(struct watchpoint *watchpoint, int tid, u64 address, u8 size);
/* What is known of the past stays known. */
void watchpoint_close(struct watchpoint *watchpoint);
/* Brings `quiet_until` up to now, unless it has fired. */
void watchpoint_ask(struct watchpoint *watchpoint, clockid_t clock);
/* Asks only if it has to. */
bool watchpoint_was_quiet(struct watchpoint *watchpoint, clockid_t clock, u64 time);
