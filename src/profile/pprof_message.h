/* A pprof file once it is decoded and checked. For pprof_file.c and pprof_load.c. */
#pragma once

#include "profile/pprof_file.h"

#include <pprof.pb-c.h>

/* Where an event's figures are among a sample's values. */
struct pprof_column {
	size_t value;
	u64 scale;
};

struct pprof_file {
	Pprof__Profile *message;
	struct arena arena; /* has the message, if that has come from a store */
	bool is_of_store;
	struct header header;
	VECTOR(struct pprof_column) columns; /* by event */
	bool counts_samples, is_sears;
	struct pair_map mappings, locations, functions; /* by id */
};

/* Any number is safe. */
static inline const char *pprof_text(const struct pprof_file *file, s64 number)
{
	return (u64)number < file->message->n_string_table ? file->message->string_table[number] :
							     "";
}
