/* Counts in a recording, as `perf stat record` stores them. */
#pragma once

#include "count/count_table.h"
#include "kernel/target.h"
#include "perfdata/reader.h"
#include "perfdata/writer.h"

/* Adds the table's events to a header that describes the host, opens the file, and stores the
 * set-up. */
FALLIBLE struct error *stat_file_create(const char *path, const struct host *host,
					struct header *header, const struct count_table *table,
					const struct target *target, int interval_ms,
					struct writer **writer);
FALLIBLE struct error *stat_file_add(struct writer *writer, const struct count_table *table,
				     const reading_vector *readings, u64 elapsed, bool final);

struct stat_file_visitor {
	struct error *(*counted)(void *context, const reading_vector *readings, u64 elapsed,
				 bool final);
	void *context;
	/* Set from the file before the first call. */
	enum aggregation *aggregation;
	bool *intervals;
	int cache_level; /* of interest, or 0 for the highest */
};

/* Fills in the selectors and the table's threads and topology, and hands over each round of
 * readings. */
FALLIBLE struct error *stat_file_read(struct reader *reader, selector_vector *selectors,
				      struct count_table *table,
				      const struct stat_file_visitor *visitor);
