/*
 * The contents of a compressed section. Those of a large one go to a scratch file, which is mapped:
 * only the parts that are looked at then take the process's memory.
 */
#pragma once

#include "base/cursor.h"
#include "base/progress.h"

struct inflated {
	void *bytes; /* NULL if the data is damaged */
	size_t size;
	bool is_mapped;
};

struct packed {
	struct cursor stored;
	bool is_zstd; /* or else zlib */
	bool is_mapped; /* from its file, so that pages which have been read can be given back */
	u64 size; /* of the contents, as the section claims */
};

struct inflated inflated_from(struct packed packed, struct progress progress);
void inflated_free(struct inflated inflated);

/* The same on a thread of its own, so that the start can be read while the rest is coming. NULL
 * if that is not worth it, or cannot be done. The caller frees `contents` after the end. */
struct inflater *inflater_start(struct packed packed, struct progress progress,
				struct inflated *contents);
/* Until so many bytes are there, or no more will come. */
void inflater_await(const struct inflater *inflater, u64 size);
/* Waits for the end, and frees it. False if the data is damaged. */
bool inflater_finish(struct inflater *inflater);
