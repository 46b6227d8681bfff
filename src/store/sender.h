/* A thread that empties a spool into its store, and backs off while the store does not answer. */
#pragma once

#include "base/notices.h"
#include "base/signal_watch.h"
#include "store/spool.h"
#include "store/store.h"

struct sender;

/* The first three must outlive it. */
FALLIBLE struct error *sender_start(const struct store_address *address, const struct spool *spool,
				    struct notices *notices, struct sender **sender);
/* There is a new batch. */
void sender_wake(struct sender *sender);
/* Goes on until the spool is empty, the time is up or a signal tells it to stop, and frees it. It
 * says what is left. `signals` may be NULL. */
void sender_finish(struct sender *sender, u64 patience, const struct signal_watch *signals);
