/* What differs between the two kinds of store. */
#pragma once

#include "store/schema.h"
#include "store/store.h"

struct engine {
	struct dialect dialect;
	/* Sets the connection and the database, and the cluster if the address names one. */
	struct error *(*connect)(struct store *store, enum store_access access);
	void (*disconnect)(struct store *store);
	struct error *(*run)(struct store *store, const char *sql, const struct rows *rows);
	/* Makes those of the tables that are missing. */
	struct error *(*create)(struct store *store);
	/* `values` is "(...), (...)". Of rows with one key, the newest stays. */
	struct error *(*insert)(struct store *store, const struct store_table *table,
				const char *values);
	/* The rows may stay for a moment. */
	struct error *(*remove)(struct store *store, const struct store_table *table,
				const char *condition);
	struct error *(*measure)(struct store *store, u64 *bytes);
	const char *begin, *commit; /* a transaction; NULL if it has none */
};

extern const struct engine sqlite_engine, clickhouse_engine;
