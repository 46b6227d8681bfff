/*
 * The build ids that the end of a file is to list, for binaries that have been forgotten since
 * their samples. There is no end to their number, so they wait in a scratch file.
 */
#pragma once

#include "binary/binary.h"

/* A zero-filled one is empty. */
struct listed_binaries {
	struct output records;
	struct pair_map recent;
	bool has_scratch;
	int scratch;
	size_t scratch_size;
};

void listed_binaries_add(struct listed_binaries *listed, const struct binary *binary);
/* Appends a record for each, once. */
void listed_binaries_write(struct listed_binaries *listed, struct output *section);
void listed_binaries_free(struct listed_binaries *listed);
