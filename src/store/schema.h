/* The tables of a store. docs/store.md describes them, and users rely on it. */
#pragma once

#include "base/types.h"

#define SCHEMA_VERSION 1
#define SECONDS_PER_DAY 86400
#define SECONDS_PER_HOUR 3600
/* ClickHouse uses its index only for a condition that has this very text. */
#define HOUR_OF_SAMPLE "time - time % 3600"
#define MOST_COLUMNS 12

/* The labels that sear gives. */
#define LABEL_HOST "host"
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_STATE "state"
#define LABEL_EVENT "event"
#define LABEL_MEASURE "measure" /* the unit of the weights */

/* In the order in which they are written, so that a row refers only to what is there. */
enum table_number {
	TABLE_LOCATIONS,
	TABLE_STACKS,
	TABLE_LABELS,
	TABLE_INTERVALS,
	TABLE_VOIDED,
	TABLE_SAMPLES,
	TABLE_META,
	TABLE_COUNT
};

enum column_type { COLUMN_TEXT, COLUMN_SMALL, COLUMN_LARGE }; /* numbers of 32 and 63 bits */

struct store_column {
	const char *name;
	enum column_type type;
};

struct store_table {
	const char *name;
	struct store_column columns[MOST_COLUMNS + 1];
	const char *key; /* no two rows are equal in it */
	const char *newest; /* the column that decides between two that are; or NULL */
	const char *order; /* for ClickHouse, if it is not the key */
	const char *shard;
};

extern const struct store_table store_tables[TABLE_COUNT];

/* Such a table says what an id stands for. Its rows start with the id, and the last day of its use.
 */
static inline bool table_defines(enum table_number table)
{
	return table <= TABLE_LABELS;
}

/* For the column `unsampled`. */
#define SHORT_TASKS_ADVICE                                                                       \
	"It is of processes or threads that ended before their next one. Sample with -G or -a, " \
	"which miss nothing, or raise -F."

/* How a location's address is meant. */
#define SPACE_FILE "file" /* an offset in its binary */
#define SPACE_MODULE "module"
#define SPACE_KERNEL "kernel" /* from the start of the kernel's code */
#define SPACE_OTHER "other" /* made up from its function and line */
