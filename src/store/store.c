#include "store/store.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/engine.h"

#include <stdarg.h>
#include <stdio.h>

struct meta {
	struct store *store;
	u64 version;
	char *cluster;
	bool has_other_tables;
};

static PRINTF(3, 0) struct error *run_formatted(struct store *store, const struct rows *rows,
						const char *format, va_list arguments)
{
	AUTO_FREE char *sql = NULL;

	if (vasprintf(&sql, format, arguments) < 0)
		out_of_memory();
	return store->engine->run(store, sql, rows);
}

#define RUN_FORMATTED(store, rows, format)                                               \
	({                                                                               \
		va_list arguments_;                                                      \
		va_start(arguments_, format);                                            \
		struct error *failure_ = run_formatted(store, rows, format, arguments_); \
		va_end(arguments_);                                                      \
		failure_;                                                                \
	})

struct error *store_run(struct store *store, const struct rows *rows, const char *format, ...)
{
	return RUN_FORMATTED(store, rows, format);
}

static void take_numbers(void *context, char *const *cells)
{
	const u64_vector *numbers = context;

	for (size_t i = 0; i < numbers->count; i++)
		numbers->items[i] = cell_number(cells[i]);
}

struct error *store_numbers(struct store *store, u64 *numbers, size_t count, const char *format,
			    ...)
{
	u64_vector all = { memset(numbers, 0, count * sizeof(*numbers)), count };
	struct rows rows = { count, take_numbers, &all };

	return RUN_FORMATTED(store, &rows, format);
}

static void take_text(void *texts, char *const *cells)
{
	vector_add((text_vector *)texts, copy_text(*cells));
}

struct error *store_texts(struct store *store, text_vector *texts, const char *format, ...)
{
	struct rows rows = { 1, take_text, texts };

	return RUN_FORMATTED(store, &rows, format);
}

void store_quote(const struct store *store, struct output *sql, const char *text)
{
	bool by_backslash = store->dialect->escapes_backslashes;

	output_char(sql, '\'');
	for (; *text; text++) {
		if (*text == '\'' || (*text == '\\' && by_backslash))
			output_char(sql, by_backslash ? '\\' : '\'');
		output_char(sql, *text);
	}
	output_char(sql, '\'');
}

struct error *store_check_writable(struct store *store)
{
	return store_run(store, NULL, "INSERT INTO %1$s.voided SELECT * FROM %1$s.voided WHERE 0",
			 store->database);
}

struct error *store_set(struct store *store, const char *name, const char *value)
{
	AUTO_OUTPUT struct output row = { 0 };

	output_printf(&row, "('%s', ", name);
	store_quote(store, &row, value);
	output_printf(&row, ", %llu)", clock_ns(CLOCK_REALTIME));
	return store->engine->insert(store, &store_tables[TABLE_META], output_string(&row));
}

/* The oldest comes first. */
static void take_setting(void *context, char *const *cells)
{
	struct meta *meta = context;

	if (text_equal(cells[0], "version")) {
		meta->version = MAX(meta->version, cell_number(cells[1]));
		meta->store->identity = cell_number(cells[2]);
	} else if (text_equal(cells[0], "kept_days")) {
		meta->store->kept_days = cell_number(cells[1]);
	} else if (text_equal(cells[0], "trimmed_on")) {
		meta->store->trimmed_on = cell_number(cells[1]);
	} else if (text_equal(cells[0], "cluster")) {
		free(meta->cluster);
		meta->cluster = copy_text(cells[1]);
	}
}

static bool is_our_table(const char *name)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		const char *own = store_tables[i].name;

		if (text_starts(name, own) && text_matches_whole("(_local)?", name + strlen(own)))
			return true;
	}
	return false;
}

static struct error *read_meta(struct store *store, struct meta *meta)
{
	SCOPED(text_vector_free) text_vector tables = { 0 };

	TRY(store_texts(store, &tables, "SELECT name FROM %s", store->dialect->tables));
	vector_foreach(name, &tables)
		meta->has_other_tables |= !is_our_table(*name);
	if (text_vector_has(&tables, "meta"))
		return store_run(store, &(struct rows){ 3, take_setting, meta },
				 "SELECT name, value, set_at FROM %s.meta ORDER BY set_at",
				 store->database);
	return NULL;
}

/* The version comes last, so whoever finds it finds all the tables. */
static struct error *create(struct store *store, struct meta *meta)
{
	TRY(store->engine->create(store));
	if (store->cluster)
		TRY(store_set(store, "cluster", store->cluster));

	AUTO_FREE char *version = format_text("%d", SCHEMA_VERSION);
	TRY(store_set(store, "version", version));
	return read_meta(store, meta);
}

static struct error *check(struct store *store, enum store_access access, struct meta *meta)
{
	const char *name = store->address->name;

	TRY(read_meta(store, meta));
	if (!meta->version && meta->has_other_tables)
		return error_new("%s is a database of something else. Name a new one for sear.",
				 name);
	if (!meta->version && access == STORE_CREATE)
		TRY(create(store, meta));
	if (!meta->version)
		return error_new("%s is no store of sear's. `sear agent` and `sear push` make one.",
				 name);
	if (meta->version > SCHEMA_VERSION)
		return error_new("the store %s has version %llu of the schema, and this sear knows "
				 "only up to %d. Upgrade sear.",
				 name, meta->version, SCHEMA_VERSION);
	if (store->cluster && !text_equal(store->cluster, meta->cluster ?: ""))
		return error_new("the store %s was not made for that cluster. Leave out ?cluster=, "
				 "or name another database.",
				 name);
	free(store->cluster);
	store->cluster = meta->cluster ? copy_text(meta->cluster) : NULL;
	return NULL;
}

struct error *store_open(struct store *store, const struct store_address *address,
			 enum store_access access)
{
	const struct engine *engine =
		strstr(address->name, "://") ? &clickhouse_engine : &sqlite_engine;
	struct meta meta = { store };

	*store = (struct store){ address, engine, &engine->dialect };

	struct error *error = engine->connect(store, access) ?: check(store, access, &meta);
	free(meta.cluster);
	return error;
}

void store_close(struct store *store)
{
	if (store->connection)
		store->engine->disconnect(store);
	free(store->database);
	free(store->cluster);
	*store = (struct store){ 0 };
}
