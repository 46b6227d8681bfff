/*
 * Passes buffers from one thread to another. A buffer is swapped for an empty one, never copied,
 * and only a few are under way at a time. A thread that waits is woken only when several are ready
 * for it, or at the close. A zero-filled handoff is open and empty.
 */
#pragma once

#include "base/output.h"

#include <pthread.h>

#define HANDOFF_DEPTH 6

struct handoff {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct output buffers[HANDOFF_DEPTH];
	size_t sent, received;
	bool closed;
};

/* Both wait for their turn. Sending fails once it is closed; receiving, once it is also empty. */
bool handoff_send(struct handoff *handoff, struct output *buffer);
bool handoff_receive(struct handoff *handoff, struct output *buffer);
/* Either side may close it. */
void handoff_close(struct handoff *handoff);
void handoff_free(struct handoff *handoff);
