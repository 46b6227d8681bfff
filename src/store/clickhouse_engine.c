/*
 * Each statement is one request. In a cluster, each table is a Distributed one over NAME_local.
 * What changes those is sent to each server in turn, so no ZooKeeper is needed.
 */
#include "base/library.h"
#include "base/text.h"
#include "store/engine.h"
#include "store/tabbed_rows.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define CURL_CALL(server, function, ...) \
	LIBRARY_CALL((server)->library, curl_##function, __VA_ARGS__)
#define SET(server, option, value) \
	CURL_CALL(server, easy_setopt, (server)->handle, CURLOPT_##option, value)
#define IDENTIFIER "[a-z_][a-z0-9_]*"
#define CONNECTING_SECONDS 5L
#define MOST_ANSWER (2048 * MIB)
#define MOST_QUOTED 400

struct server {
	void *library;
	CURL *handle;
	char *scheme, *host, *port; /* the last has its colon, or is empty */
	char *own_tables;
	struct dialect dialect;
	struct output answer;
	char cause[CURL_ERROR_SIZE];
};

static size_t take_answer(char *bytes, UNUSED size_t one, size_t size, void *answer)
{
	output_bytes(answer, bytes, size);
	return ((struct output *)answer)->length > MOST_ANSWER ? 0 : size;
}

static int gives_up(void *flag, UNUSED curl_off_t to_get, UNUSED curl_off_t got,
		    UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
	return flag && *(const atomic_bool *)flag;
}

static struct error *parse_url(struct store *store, struct server *server)
{
	const char *url = store->address->name, *host = strstr(url, "://") + strlen("://");

	if (strchr(url, '@'))
		return error_usage("others can see a password in the store's URL. Give it in "
				   "SEAR_STORE_PASSWORD, and the user in SEAR_STORE_USER.");
	if (!text_matches_whole("https?://([a-z0-9._-]+|\\[[0-9a-f:]+])(:[0-9]+)?/" IDENTIFIER
				"/?(\\?cluster=[a-z0-9_-]+)?",
				url))
		return error_usage(
			"a store's URL is http[s]://HOST[:PORT]/DATABASE[?cluster=NAME], "
			"with letters, digits and _ in the names");

	const char *port = host + (*host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":/"));
	const char *database = strchr(port, '/') + 1, *cluster = strchr(database, '=');
	server->scheme = copy_text_part(url, (size_t)(host - url));
	server->host = copy_text_part(host, (size_t)(port - host));
	server->port = copy_text_part(port, strcspn(port, "/"));
	store->database = copy_text_part(database, strcspn(database, "/?"));
	store->cluster = cluster ? copy_text(cluster + 1) : NULL;
	return NULL;
}

static struct error *connect_server(struct store *store, UNUSED enum store_access access)
{
	const struct store_address *address = store->address;
	struct server *server = store->connection = NEW(struct server);

	TRY(parse_url(store, server));
	server->dialect = clickhouse_engine.dialect;
	server->dialect.tables = server->own_tables =
		format_text("system.tables WHERE database = '%s'", store->database);
	store->dialect = &server->dialect;
	TRY(library_load(LIBRARY_CURL, &server->library));
	server->handle = LIBRARY_FUNCTION(server->library, curl_easy_init)();
	if (!server->handle)
		out_of_memory();
	SET(server, NOSIGNAL, 1L);
	SET(server, CONNECTTIMEOUT, CONNECTING_SECONDS);
	SET(server, TIMEOUT, (long)address->patience);
	SET(server, ERRORBUFFER, server->cause);
	SET(server, WRITEFUNCTION, take_answer);
	SET(server, WRITEDATA, &server->answer);
	SET(server, XFERINFOFUNCTION, gives_up);
	SET(server, XFERINFODATA, address->gives_up);
	SET(server, NOPROGRESS, 0L);
	if (address->user || address->password) {
		SET(server, USERNAME, address->user ?: "default");
		SET(server, PASSWORD, address->password ?: "");
	}
	if (address->authorities)
		SET(server, CAINFO, address->authorities);
	return NULL;
}

static void disconnect(struct store *store)
{
	struct server *server = store->connection;

	if (server->handle)
		CURL_CALL(server, easy_cleanup, server->handle);
	output_free(&server->answer);
	free(server->scheme);
	free(server->host);
	free(server->port);
	free(server->own_tables);
	free(server);
}

static struct error *not_reached(const struct store *store, CURLcode code)
{
	const struct server *server = store->connection;
	bool distrusts = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;

	if (code == CURLE_WRITE_ERROR)
		return error_new("the answer of the store %s is above the limit of 2 GiB. Narrow "
				 "the question with --since or --where.",
				 store->address->name);

	struct error *error = error_new(
		"cannot reach the store %s: %s. %s", store->address->name,
		*server->cause ? server->cause : CURL_CALL(server, easy_strerror, code),
		distrusts ? "Name the certificate of its authority in SEAR_STORE_CA." :
			    "Check that the server runs, and that this is its port for HTTP.");
	error->number = distrusts ? 0 : STORE_UNAVAILABLE;
	return error;
}

static struct error *refused(const struct store *store, long status)
{
	/* ClickHouse's codes for a wrong user or password, and for a lack of rights. */
	static const char *const of_account[] = { "Code: 164[,.]*", "Code: 19[2-5][,.]*",
						  "Code: 291[,.]*", "Code: 497[,.]*",
						  "Code: 516[,.]*", NULL };
	struct server *server = store->connection;
	const char *answer = output_string(&server->answer);
	AUTO_FREE char *first = copy_text_part(answer, MIN(strcspn(answer, "\n"), MOST_QUOTED));
	bool is_account = status == 401 || status == 403 || text_matches_any(of_account, first);
	struct error *error = error_new(
		"the store %s answers with status %ld: %s\n%s", store->address->name, status, first,
		is_account ? "Give an account with the rights for this, in SEAR_STORE_USER and "
			     "SEAR_STORE_PASSWORD." :
			     "The server's log says more.");

	error->number = !is_account && (status >= 500 || status == 429) ? STORE_UNAVAILABLE : 0;
	return error;
}

static struct error *read_rows(const struct store *store, const struct rows *rows)
{
	struct server *server = store->connection;

	if (tabbed_rows_read((char *)output_string(&server->answer), rows))
		return NULL;
	return error_new("what %s answers is not ClickHouse's table. Check that this is its port "
			 "for HTTP.",
			 store->address->name);
}

/* The server holds its answer back until it is whole, so that an error cannot lie inside it. */
static struct error *request(struct store *store, const char *host, const char *settings,
			     const char *sql, const struct rows *rows)
{
	struct server *server = store->connection;
	AUTO_FREE char *url = format_text("%s%s%s/?wait_end_of_query=1&buffer_size=%llu%s",
					  server->scheme, host, server->port, 64 * MIB, settings);
	long status = 0;

	server->answer.length = 0;
	*server->cause = '\0';
	SET(server, URL, url);
	SET(server, POSTFIELDS, sql);

	CURLcode code = CURL_CALL(server, easy_perform, server->handle);
	if (code)
		return not_reached(store, code);
	CURL_CALL(server, easy_getinfo, server->handle, CURLINFO_RESPONSE_CODE, &status);
	return status != 200 ? refused(store, status) : rows ? read_rows(store, rows) : NULL;
}

static struct error *run(struct store *store, const char *sql, const struct rows *rows)
{
	return request(store, ((struct server *)store->connection)->host, "", sql, rows);
}

static struct error *run_everywhere(struct store *store, const char *sql, const struct rows *rows)
{
	SCOPED(text_vector_free) text_vector hosts = { 0 };
	AUTO_OUTPUT struct output cluster = { 0 };

	if (!store->cluster)
		return run(store, sql, rows);
	store_quote(store, &cluster, store->cluster);
	TRY(store_texts(store, &hosts,
			"SELECT DISTINCT host_name FROM system.clusters WHERE cluster = %s",
			output_string(&cluster)));
	if (!hosts.count)
		return error_new("the server of %s knows no cluster %s. Name one of those in its "
				 "remote_servers.",
				 store->address->name, store->cluster);
	vector_foreach(name, &hosts) {
		AUTO_FREE char *host = format_text(strchr(*name, ':') ? "[%s]" : "%s", *name);

		TRY(request(store, host, "", sql, rows));
	}
	return NULL;
}

static const char *local_suffix(const struct store *store)
{
	return store->cluster ? "_local" : "";
}

static struct error *create_table(struct store *store, const struct store_table *table)
{
	static const char *const types[] = { "String", "UInt32", "UInt64" };
	bool is_timed = text_equal(table->columns->name, "time");
	AUTO_OUTPUT struct output sql = { 0 };

	output_printf(&sql, "CREATE TABLE IF NOT EXISTS %s.%s%s (", store->database, table->name,
		      local_suffix(store));
	for (const struct store_column *column = table->columns; column->name; column++)
		output_printf(&sql, "%s%s %s", column == table->columns ? "" : ", ", column->name,
			      types[column->type]);
	if (table->newest)
		output_printf(&sql, ") ENGINE = ReplacingMergeTree(%s)", table->newest);
	else
		output_text(&sql, ") ENGINE = MergeTree()");
	if (is_timed)
		output_printf(&sql, " PARTITION BY intDiv(time, %d)", SECONDS_PER_DAY);
	/* Definitions are looked up one by one. */
	output_printf(&sql, " ORDER BY (%s) SETTINGS index_granularity = %d",
		      table->order ?: table->key, table->newest ? 128 : 8192);
	TRY(run_everywhere(store, output_string(&sql), NULL));
	if (!store->cluster)
		return NULL;

	AUTO_FREE char *whole =
		format_text("CREATE TABLE IF NOT EXISTS %1$s.%2$s AS %1$s.%2$s_local ENGINE = "
			    "Distributed('%3$s', '%1$s', '%2$s_local', intHash64(%4$s))",
			    store->database, table->name, store->cluster, table->shard);
	return run_everywhere(store, whole, NULL);
}

static struct error *create(struct store *store)
{
	AUTO_FREE char *sql = format_text("CREATE DATABASE IF NOT EXISTS %s", store->database);

	TRY(run_everywhere(store, sql, NULL));
	for (size_t i = 0; i < TABLE_COUNT; i++)
		TRY(create_table(store, &store_tables[i]));
	return NULL;
}

/* The answer comes only once every shard has its rows. */
static struct error *insert(struct store *store, const struct store_table *table,
			    const char *values)
{
	AUTO_FREE char *sql =
		format_text("INSERT INTO %s.%s VALUES %s", store->database, table->name, values);

	return request(store, ((struct server *)store->connection)->host,
		       store->cluster ? "&insert_distributed_sync=1" : "", sql, NULL);
}

static struct error *remove_rows(struct store *store, const struct store_table *table,
				 const char *condition)
{
	AUTO_FREE char *sql = format_text("ALTER TABLE %s.%s%s DELETE WHERE %s", store->database,
					  table->name, local_suffix(store), condition);

	return run_everywhere(store, sql, NULL);
}

static void add_bytes(void *sum, char *const *cells)
{
	*(u64 *)sum += cell_number(*cells);
}

static struct error *measure(struct store *store, u64 *bytes)
{
	AUTO_FREE char *sql = format_text(
		"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '%s'",
		store->database);

	*bytes = 0;
	return run_everywhere(store, sql, &(struct rows){ 1, add_bytes, bytes });
}

const struct engine clickhouse_engine = {
	/* It parses one long text twice as fast as the numbers in it. */
	{ "GLOBAL ANY LEFT JOIN", "GLOBAL IN", NULL, "cityHash64(", ", ", ")",
	  "(SELECT toUInt64(arrayJoin(splitByChar(',', '", "'))))", true },
	connect_server,
	disconnect,
	run,
	create,
	insert,
	remove_rows,
	measure,
};
