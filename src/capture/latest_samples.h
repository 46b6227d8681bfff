/* For --overwrite: the latest samples, kept in memory until they are asked for. */
#pragma once

#include "perfdata/record.h"

/* Set the limit, in bytes; the rest starts at zero. */
struct latest_samples {
	size_t limit, start, first; /* of those that still count: the offset, and the number */
	struct output records;
	VECTOR(const char *) remarks; /* one for each record: see struct sample */
};

void latest_samples_add(struct latest_samples *latest, const struct record *record,
			const char *remark);
/* The block lasts until the next record is added. Its remarks start at `first`. */
struct block latest_samples_block(struct latest_samples *latest);
void latest_samples_clear(struct latest_samples *latest);
void latest_samples_free(struct latest_samples *latest);
