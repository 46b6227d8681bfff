#include "store/upload.h"

#include "base/text.h"
#include "store/batch.h"
#include "store/engine.h"

#define MOST_KNOWN 100000
#define ATTEMPT_COLUMN 2 /* in the tables that have one */

struct batch_row {
	enum table_number table;
	const char *cells[MOST_COLUMNS];
};

struct upload {
	struct store *store;
	struct known_ids *known;
	VECTOR(struct batch_row) rows;
	u64 time, source, attempt;
};

static bool fits(const char *cell, enum column_type type)
{
	return cell &&
	       (type == COLUMN_TEXT ||
		(*cell && !cell[strspn(cell, "0123456789")] &&
		 cell_number(cell) <= (type == COLUMN_SMALL ? UINT32_MAX : (u64)INT64_MAX)));
}

static bool parse_row(char *line, struct batch_row *row)
{
	const char *name = strsep(&line, "\t");

	for (row->table = 0; !text_equal(name, store_tables[row->table].name);)
		if (++row->table == TABLE_META)
			return false;

	const struct store_column *columns = store_tables[row->table].columns;
	for (size_t i = 0; columns[i].name; i++)
		if (!fits(row->cells[i] = strsep(&line, "\t"), columns[i].type))
			return false;
	return !line;
}

static bool parse(struct upload *upload, char *text)
{
	size_t intervals = 0;

	if (!text_starts(text, BATCH_HEADING))
		return false;
	for (text += strlen(BATCH_HEADING); text && *text;) {
		struct batch_row row = { 0, { "", "" } };

		if (!parse_row(strsep(&text, "\n"), &row))
			return false;
		vector_add(&upload->rows, row);
		if (row.table != TABLE_INTERVALS)
			continue;
		upload->time = cell_number(row.cells[0]);
		upload->source = cell_number(row.cells[1]);
		intervals++;
	}
	return text && intervals == 1;
}

static void add_row(const struct upload *upload, const struct batch_row *row, struct output *values)
{
	const struct store_column *columns = store_tables[row->table].columns;

	output_text(values, values->length ? ",(" : "(");
	for (size_t i = 0; columns[i].name; i++) {
		if (i == ATTEMPT_COLUMN && !table_defines(row->table))
			output_decimal(values, upload->attempt, 0, ' ');
		else if (columns[i].type == COLUMN_TEXT)
			store_quote(upload->store, values, row->cells[i]);
		else
			output_text(values, row->cells[i]);
		output_char(values, columns[i + 1].name ? ',' : ')');
	}
}

/* A batch that is sent again has the same series. */
static void add_voided(const struct upload *upload, struct output *values)
{
	SCOPED(pair_map_free) struct pair_map all = { 0 };

	vector_foreach(row, &upload->rows)
		if (row->table == TABLE_SAMPLES)
			pair_map_set(&all, cell_number(row->cells[1]), 0, true);
	/* An earlier try may have ended before it came to this. */
	for (u64 attempt = 0; attempt < upload->attempt; attempt++)
		pair_map_foreach(series, &all)
			output_printf(values, "%s(%llu,%llu,%llu)", values->length ? "," : "",
				      upload->time, series->first, attempt);
}

static struct error *insert(const struct upload *upload, enum table_number table)
{
	AUTO_OUTPUT struct output values = { 0 };

	vector_foreach(row, &upload->rows)
		if (row->table == table &&
		    !(table_defines(table) &&
		      pair_map_get(&upload->known->ids, cell_number(*row->cells), table).number))
			add_row(upload, row, &values);
	if (table == TABLE_VOIDED)
		add_voided(upload, &values);
	return values.length ? upload->store->engine->insert(upload->store, &store_tables[table],
							     output_string(&values)) :
			       NULL;
}

static struct error *insert_all(struct upload *upload)
{
	struct store *store = upload->store;

	if (store->engine->begin)
		TRY(store->engine->run(store, store->engine->begin, NULL));
	TRY(store_numbers(
		store, &upload->attempt, 1,
		"SELECT attempt + 1 FROM %s.intervals WHERE time = %llu AND source = %llu "
		"ORDER BY attempt DESC LIMIT 1",
		store->database, upload->time, upload->source));
	for (enum table_number table = 0; table < TABLE_META; table++)
		TRY(insert(upload, table));
	return store->engine->commit ? store->engine->run(store, store->engine->commit, NULL) :
				       NULL;
}

struct error *upload_batch(struct store *store, const char *text, struct known_ids *known)
{
	AUTO_FREE char *copy = copy_text(text);
	struct upload upload = { store, known };
	struct error *error = NULL;

	if (!parse(&upload, copy)) {
		error = error_new("it is damaged, or a newer sear has written it");
		error->number = BATCH_DAMAGED;
	}

	/* Each day renews the definitions, so that those without a use can be told and freed. */
	u64 day = upload.time / SECONDS_PER_DAY;
	if (known->identity != store->identity || known->day != day ||
	    known->ids.count > MOST_KNOWN)
		pair_map_free(&known->ids);
	known->identity = store->identity;
	known->day = day;
	error = error ?: insert_all(&upload);
	vector_foreach(row, &upload.rows)
		if (!error && table_defines(row->table))
			pair_map_set(&known->ids, cell_number(*row->cells), row->table, true);
	vector_free(&upload.rows);
	return error;
}
