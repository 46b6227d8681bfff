/*
 * Puts records from several CPUs into time order.
 *
 * A recorder empties every ring in turn and then writes a FINISHED_ROUND record. Nothing in a later
 * round is older than the newest record of the round before last, so at the end of each round all
 * up to that time can go out. Equal times keep their stored order; records with no time go out at
 * once.
 */
#pragma once

#include "perfdata/sample.h"

struct order;

/* `offset` is where the record lies in the input. */
typedef struct error *record_visitor(void *context, const struct record *record, u64 offset);

/* `visit` sees a round's marker after the records that the round released. */
struct order *order_new(const struct header *header, record_visitor *visit, void *context);
void order_free(struct order *order);

/* Takes a copy of the block. */
FALLIBLE struct error *order_add(struct order *order, const struct block *block);
/* Takes over its data, which is on the heap. */
FALLIBLE struct error *order_take(struct order *order, const struct block *block);
FALLIBLE struct error *order_finish(struct order *order);

/* The number of records that came too late for their place. */
u64 order_late_count(const struct order *order);
