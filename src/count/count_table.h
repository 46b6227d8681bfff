/*
 * Counts as they are shown: a row for each CPU, core, thread or other unit, and a cell for each
 * event. Readings go in, from the kernel or from a file; scaling, summing and the spread over runs
 * happen here.
 */
#pragma once

#include "base/hash.h"
#include "kernel/selector.h"
#include "kernel/topology.h"

/* The numbers up to BY_NODE are those that a recording stores. */
enum aggregation {
	BY_CPU,
	BY_NOTHING,
	BY_SOCKET,
	BY_DIE,
	BY_CORE,
	BY_THREAD,
	BY_NODE = 7,
	BY_CLUSTER,
	BY_CACHE
};

/* One counter's totals since it was opened. */
struct reading {
	u32 event, thread; /* indexes */
	int cpu; /* -1 for any */
	u64 value, enabled, running;
};

typedef VECTOR(struct reading) reading_vector;

struct counted_thread {
	int tid;
	char *comm;
};

/* A running mean and variance. */
struct spread {
	double count, mean, squares;
};

void spread_add(struct spread *spread, double value);
/* The standard deviation of the mean. */
double spread_error(const struct spread *spread);

struct cell {
	struct spread value, enabled,
		running; /* over runs; the value is not yet in the event's unit */
	struct spread counted; /* the value before it was scaled up */
	u32 cpus;
	/* The run in hand. */
	double sum, counted_sum;
	u64 enabled_sum, running_sum;
	int last_cpu;
};

struct count_row {
	int ids[4]; /* the socket first; or a CPU, a node or a thread's index */
	struct cell cells[];
};

struct count_table {
	const selector_vector *events;
	enum aggregation aggregation;
	bool unscaled, unmerged, merges_cores;
	topology places;
	VECTOR(struct counted_thread) threads;

	VECTOR(struct count_row *) rows; /* in order */
	struct spread elapsed; /* nanoseconds */
	u64_vector run_times;

	u32 *shown_as; /* by event, once there is a run */
	struct pair_map rows_by_ids, places_of_readings;
	reading_vector previous;
};

/* Adds a run. */
void count_table_add_run(struct count_table *table, const reading_vector *readings, u64 elapsed);
/* Replaces the cells by what has been counted since the last interval. */
void count_table_set_interval(struct count_table *table, const reading_vector *readings,
			      u64 elapsed);
void count_table_free(struct count_table *table);

/* The event in whose cell this one is shown: an event may run on many PMUs. */
static inline u32 count_table_shown_as(const struct count_table *table, u32 event)
{
	return table->shown_as ? table->shown_as[event] : event;
}

/* The name of that cell, on the heap. */
char *count_table_name(const struct count_table *table, u32 event);

static inline bool cell_is_counted(const struct cell *cell)
{
	return cell->running.mean > 0 && cell->enabled.mean > 0;
}
