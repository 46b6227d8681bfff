/*
 * A connection to the database that holds a fleet's profiles: an SQLite file, or ClickHouse over
 * HTTP. Both take the same statements, but for the few words that a dialect gives.
 */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

#include <errno.h>
#include <stdatomic.h>

struct store_address {
	const char *name; /* a path or a URL, as typed. It holds no secret */
	char *user, *password; /* or NULL */
	const char *authorities; /* a file of certificates to trust; NULL for the system's */
	const atomic_bool *gives_up; /* or NULL; once it is true, a request that waits fails */
	int patience; /* in seconds, for one request; 0 for no limit */
};

struct dialect {
	const char *join, *in; /* with a subquery that is run once, and has one row for a key */
	const char *tables; /* all that the database has, in the column `name` */
	const char *group_start, *group_between, *group_end; /* make one key of several texts */
	const char *list_start, *list_end; /* after `in`, around many numbers with commas */
	bool escapes_backslashes;
};

enum store_access { STORE_EXISTING, STORE_CREATE };

struct store {
	const struct store_address *address;
	const struct engine *engine;
	const struct dialect *dialect;
	void *connection;
	char *database; /* goes before the name of a table */
	char *cluster; /* or NULL */
	/* What the table `meta` says. */
	u64 identity; /* another one means that the store has been made anew */
	u64 kept_days; /* 0 for ever */
	u64 trimmed_on; /* a day */
};

/* The cells last only for the call. */
struct rows {
	size_t width;
	void (*visit)(void *context, char *const *cells);
	void *context;
};

/* The number of an error that may pass by itself: the store is down, busy or full. */
#define STORE_UNAVAILABLE EAGAIN

/* Close it even after an error. */
FALLIBLE struct error *store_open(struct store *store, const struct store_address *address,
				  enum store_access access);
void store_close(struct store *store);

/* `rows` is NULL for a statement that has no answer. */
FALLIBLE PRINTF(3, 4) struct error *store_run(struct store *store, const struct rows *rows,
					      const char *format, ...);
/* For an answer of one row of numbers. Those that it lacks are 0. */
FALLIBLE PRINTF(4, 5) struct error *store_numbers(struct store *store, u64 *numbers, size_t count,
						  const char *format, ...);
/* Adds the first cell of each row. */
FALLIBLE PRINTF(3, 4) struct error *store_texts(struct store *store, text_vector *texts,
						const char *format, ...);
FALLIBLE struct error *store_check_writable(struct store *store);
FALLIBLE struct error *store_set(struct store *store, const char *name, const char *value);

/* Writes a text as a literal. No text may get into a statement in any other way. */
void store_quote(const struct store *store, struct output *sql, const char *text);

static inline u64 cell_number(const char *cell)
{
	return strtoull(cell, NULL, 10);
}
