/* For --overwrite: the latest samples, kept in memory until they are asked for. */
#pragma once

#include "perfdata/record.h"

/* Set the limit, in bytes; the rest starts at zero. */
struct backlog {
	size_t limit, start;
	struct output records;
};

void backlog_add(struct backlog *backlog, const struct record *record);
/* Empties it. The block lasts until the next record is added. */
struct block backlog_take(struct backlog *backlog);
