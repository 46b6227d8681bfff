/*
 * Puts a batch into a store so that it counts once, however often that is tried.
 *
 * An insert whose answer never came may have been applied, in part or whole, or may still be. So
 * each try has a number, which its samples bear. It announces that number in `intervals`, lists the
 * earlier tries in `voided`, which queries leave out, and only then writes its samples.
 */
#pragma once

#include "base/hash.h"
#include "store/store.h"

/* The ids that a store is known to have, for one day. A zero-filled one is empty. */
struct known_ids {
	u64 identity, day;
	struct pair_map ids;
};

#define BATCH_DAMAGED EBADMSG /* the number of that error */

FALLIBLE struct error *upload_batch(struct store *store, const char *text, struct known_ids *known);
