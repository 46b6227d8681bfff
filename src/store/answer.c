#include "store/answer.h"

#include "base/text.h"
#include "base/workers.h"
#include "store/answer_rows.h"
#include "store/schema.h"

/* A statement may have 256 KiB. */
#define IDS_AT_ONCE 10000
#define MOST_LISTED_SERIES 4000

/* Old ClickHouse skips by its index only for series that are written out. */
static struct error *write_choice(struct answer *answer, const char *series, struct output *sql)
{
	struct store *store = answer->store;
	const struct question *question = answer->plan->question;
	const char *in = store->dialect->in;
	SCOPED(text_vector_free) text_vector ids = { 0 };
	AUTO_OUTPUT struct output both = { 0 };
	u64 voided;

	TRY(store_texts(store, &ids, "SELECT series FROM %s AS c LIMIT %d", series,
			MOST_LISTED_SERIES));
	question_write_times(question, &both);
	if (ids.count && ids.count < MOST_LISTED_SERIES) {
		vector_foreach(id, &ids)
			output_printf(&both, "%s%llu", id == ids.items ? " AND series IN (" : ",",
				      cell_number(*id));
		output_char(&both, ')');
	} else {
		output_printf(&both, " AND series %s (SELECT series FROM %s AS c)", in, series);
	}
	output_printf(sql, "%1$s AND %2$s > %3$lld AND %2$s < %4$llu", output_string(&both),
		      HOUR_OF_SAMPLE, (s64)question->since - SECONDS_PER_HOUR,
		      question->until ?: UINT32_MAX);
	TRY(store_numbers(store, &voided, 1, "SELECT count(*) FROM %s.voided WHERE %s",
			  store->database, output_string(&both)));
	if (voided)
		output_printf(sql,
			      " AND NOT ((time, series, attempt) %s (SELECT time, series, attempt "
			      "FROM %s.voided WHERE %s))",
			      in, store->database, output_string(&both));
	else
		output_text(sql, " AND attempt = 0");
	return NULL;
}

static struct error *fetch_sums(struct answer *answer)
{
	struct store *store = answer->store;
	const struct dialect *dialect = store->dialect;
	AUTO_OUTPUT struct output series = { 0 }, columns = { 0 }, group = { 0 }, chosen = { 0 };

	question_write_series(store, answer->plan->question, &answer->keys, &series);
	for (size_t i = 0; i < answer->keys.count; i++) {
		output_printf(&columns, ", k%zu", i);
		output_printf(&group, "%sk%zu", i ? dialect->group_between : dialect->group_start,
			      i);
	}
	output_text(&group, dialect->group_end);
	TRY(write_choice(answer, output_string(&series), &chosen));
	TRY(store_run(
		store, &(struct rows){ 4, answer_take_sum, answer },
		"SELECT stack, kind, sum(hits), sum(weight) FROM %s.samples %s (SELECT series, "
		"%s AS kind FROM %s AS s) AS k USING (series) WHERE %s GROUP BY stack, kind",
		store->database, dialect->join, output_string(&group), output_string(&series),
		output_string(&chosen)));
	return store_run(store, &(struct rows){ answer->keys.count + 1, answer_take_group, answer },
			 "SELECT DISTINCT %s AS kind%s FROM %s AS s", output_string(&group),
			 output_string(&columns), output_string(&series));
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE(*(const u64 *)left, *(const u64 *)right);
}

struct lookup {
	const struct store *store;
	const char *columns, *table, *order;
	struct rows rows;
	u64_vector ids;
	pthread_mutex_t mutex; /* for the visitor, and the error */
	struct error *error;
};

static void take_in_turn(void *context, char *const *cells)
{
	struct lookup *lookup = context;
	LOCK(&lookup->mutex);

	lookup->rows.visit(lookup->rows.context, cells);
}

/* On a connection of its own, so that the server works on one part while we read another. */
static void look_up_part(void *context, size_t part)
{
	struct lookup *lookup = context;
	const struct dialect *dialect = lookup->store->dialect;
	SCOPED(store_close) struct store store = { 0 };
	AUTO_OUTPUT struct output list = { 0 };

	for (size_t i = part * IDS_AT_ONCE; i < MIN((part + 1) * IDS_AT_ONCE, lookup->ids.count);
	     i++) {
		output_text(&list, list.length ? "," : "");
		output_decimal(&list, lookup->ids.items[i], 0, ' ');
	}

	struct error *error = store_open(&store, lookup->store->address, STORE_EXISTING);
	if (!error)
		error = store_run(&store,
				  &(struct rows){ lookup->rows.width, take_in_turn, lookup },
				  "SELECT %s FROM %s.%s WHERE id %s %s%s%s%s", lookup->columns,
				  store.database, lookup->table, dialect->in, dialect->list_start,
				  output_string(&list), dialect->list_end, lookup->order);
	LOCK(&lookup->mutex);
	lookup->error = error_first(lookup->error, error);
}

/* In order, so that each statement reads only a part of the table. */
static struct error *look_up(struct lookup *lookup, const struct pair_map *wanted)
{
	pair_map_foreach(slot, wanted)
		vector_add(&lookup->ids, slot->first);
	vector_sort(&lookup->ids, compare_ids);
	workers_run((lookup->ids.count + IDS_AT_ONCE - 1) / IDS_AT_ONCE, look_up_part, lookup);
	vector_free(&lookup->ids);
	return lookup->error;
}

struct error *answer_describe(const struct answer_plan *plan, struct pprof_file **file)
{
	SCOPED(answer_free) struct answer answer = { NULL, plan };

	answer_begin(&answer);
	return answer_finish(&answer, file);
}

struct error *answer_fetch(struct store *store, const struct answer_plan *plan,
			   const text_vector *labels, struct pprof_file **file)
{
	SCOPED(answer_free) struct answer answer = { store, plan };

	answer_begin(&answer);
	text_split(LABEL_PROCESS " " LABEL_THREAD " " LABEL_STATE, " ", &answer.keys);
	vector_foreach(label, labels)
		if (!text_vector_has(&answer.keys, *label))
			vector_add(&answer.keys, copy_text(*label));
	TRY(fetch_sums(&answer));
	TRY(look_up(
		&(struct lookup){
			store, STACK_COLUMNS, "stacks", "", { 2, answer_take_stack, &answer } },
		&answer.stacks));
	TRY(look_up(&(struct lookup){ store,
				      LOCATION_COLUMNS,
				      "locations",
				      " ORDER BY depth",
				      { 10, answer_take_location, &answer } },
		    &answer.location_numbers));
	return answer_finish(&answer, file);
}
