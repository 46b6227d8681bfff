/* What the recorder and the report both tell the user when something is off. */
#pragma once

#include "binary/binary.h"

void note_losses(u64 samples, u64 lost, u64 throttles);

struct blame {
	const struct binary *binary;
	u64 samples;
};

/* Samples by the binary that let them down. A zero-filled list is empty. */
struct blame_list {
	VECTOR(struct blame) entries;
	struct pair_map places;
};

void blame_add(struct blame_list *list, const struct binary *binary, u64 samples);
void blame_list_free(struct blame_list *list);

/* Names the binaries in which at least one percent of all samples have no symbol. */
void note_missing_names(struct blame_list *nameless, u64 samples);
