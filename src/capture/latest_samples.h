/* For --overwrite: the latest samples, kept in memory until they are asked for. */
#pragma once

#include "perfdata/record.h"

/* Set the limit, in bytes; the rest starts at zero. */
struct latest_samples {
	size_t limit, start;
	struct output records;
};

void latest_samples_add(struct latest_samples *latest, const struct record *record);
/* Empties it. The block lasts until the next record is added. */
struct block latest_samples_take(struct latest_samples *latest);
