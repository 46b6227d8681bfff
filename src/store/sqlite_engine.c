/* The journal is the classic one, with which a reader needs no right to write. */
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "store/engine.h"

#include <sqlite3.h>
#include <unistd.h>

#define SQLITE(file, function, ...) LIBRARY_CALL((file)->library, sqlite3_##function, __VA_ARGS__)
#define BUSY_PAUSE_US 20000
#define USUAL_PATIENCE 60

struct database_file {
	void *library;
	sqlite3 *handle;
};

static struct error *failure(const struct store *store, int code)
{
	const struct database_file *file = store->connection;
	bool is_bad = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
	bool passes = code == SQLITE_BUSY || code == SQLITE_FULL || code == SQLITE_IOERR;
	struct error *error = error_new(
		"the store %s: %s. %s", store->address->name, SQLITE(file, errmsg, file->handle),
		is_bad		    ? "It is damaged, or is no store of sear's. Name another." :
		code == SQLITE_BUSY ? "Another process holds it; try again." :
		passes		    ? "Make room on its disk." :
				      "Check its path, and your rights to it and to its directory.");

	error->number = passes ? STORE_UNAVAILABLE : 0;
	return error;
}

static int wait_for_lock(void *context, int tries)
{
	const struct store_address *address = context;

	usleep(BUSY_PAUSE_US);
	return !(address->gives_up && *address->gives_up) &&
	       (s64)tries * BUSY_PAUSE_US < (address->patience ?: USUAL_PATIENCE) * 1000000LL;
}

static struct error *connect_file(struct store *store, enum store_access access)
{
	const char *name = store->address->name;
	/* SQLite gives some names, such as ":memory:", a meaning of their own. */
	AUTO_FREE char *path = format_text("%s%s", *name == '/' ? "" : "./", name);
	void *library;

	if (access != STORE_CREATE && !file_exists(path))
		return error_advise(error_system("cannot open the store %s", name),
				    "`sear agent` and `sear push` make one.");
	TRY(library_load(LIBRARY_SQLITE3, &library));

	struct database_file *file = store->connection = NEW(struct database_file);
	file->library = library;
	store->database = copy_text("main");

	/* A reader too undoes what a killed writer has left, if it may write. */
	int code = SQLITE(file, open_v2, path, &file->handle,
			  SQLITE_OPEN_READWRITE | (access == STORE_CREATE ? SQLITE_OPEN_CREATE : 0),
			  NULL);
	if (code)
		return failure(store, code);
	SQLITE(file, busy_handler, file->handle, wait_for_lock, (void *)store->address);
	return NULL;
}

static void disconnect(struct store *store)
{
	struct database_file *file = store->connection;

	SQLITE(file, close, file->handle);
	free(file);
}

static int take_row(void *context, int width, char **cells, UNUSED char **names)
{
	const struct rows *rows = context;
	AUTO_FREE char **texts = NEW_ARRAY(char *, rows->width);

	for (size_t i = 0; i < rows->width; i++)
		texts[i] = i < (size_t)width && cells[i] ? cells[i] : "";
	rows->visit(rows->context, texts);
	return 0;
}

static struct error *run(struct store *store, const char *sql, const struct rows *rows)
{
	const struct database_file *file = store->connection;
	int code =
		SQLITE(file, exec, file->handle, sql, rows ? take_row : NULL, (void *)rows, NULL);

	return code ? failure(store, code) : NULL;
}

static struct error *create(struct store *store)
{
	AUTO_OUTPUT struct output sql = { 0 };

	output_text(&sql, "PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE;");
	for (const struct store_table *table = store_tables; table < store_tables + TABLE_COUNT;
	     table++) {
		output_printf(&sql, "CREATE TABLE IF NOT EXISTS %s (", table->name);
		for (const struct store_column *column = table->columns; column->name; column++)
			output_printf(&sql, "%s %s NOT NULL, ", column->name,
				      column->type == COLUMN_TEXT ? "TEXT" : "INTEGER");
		output_printf(&sql, "PRIMARY KEY (%s)) WITHOUT ROWID;", table->key);
	}
	output_text(&sql, "COMMIT");
	return run(store, output_string(&sql), NULL);
}

static struct error *insert(struct store *store, const struct store_table *table,
			    const char *values)
{
	if (!table->newest)
		return store_run(store, NULL, "INSERT OR IGNORE INTO %s VALUES %s", table->name,
				 values);
	return store_run(store, NULL,
			 "INSERT INTO %1$s VALUES %2$s ON CONFLICT (%3$s) DO UPDATE SET %4$s = "
			 "excluded.%4$s WHERE excluded.%4$s > %4$s",
			 table->name, values, table->key, table->newest);
}

static struct error *remove_rows(struct store *store, const struct store_table *table,
				 const char *condition)
{
	return store_run(store, NULL, "DELETE FROM %s WHERE %s", table->name, condition);
}

static struct error *measure(struct store *store, u64 *bytes)
{
	return store_numbers(
		store, bytes, 1,
		"SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()");
}

const struct engine sqlite_engine = {
	{ "JOIN", "IN", "sqlite_master", "(", " || char(10) || ", ")", "(", ")" },
	connect_file,
	disconnect,
	run,
	create,
	insert,
	remove_rows,
	measure,
	"BEGIN IMMEDIATE",
	"COMMIT",
};
