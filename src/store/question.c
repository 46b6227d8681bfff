#include "store/question.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/schema.h"

#include <ctype.h>
#include <time.h>

bool length_parse(const char *text, u64 *seconds)
{
	static const char units[] = "smhdw";
	static const u32 sizes[] = { 1, 60, 3600, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY };
	size_t digits = strspn(text, "0123456789.");
	AUTO_FREE char *number = copy_text_part(text, digits);
	const char *unit = text[digits] ? strchr(units, tolower((u8)text[digits])) : NULL;
	double value;

	if (!unit || text[digits + 1] || !text_to_double(number, &value) ||
	    value * sizes[unit - units] > UINT32_MAX)
		return false;
	*seconds = (u64)(value * sizes[unit - units]);
	return true;
}

struct error *moment_parse(const char *text, u64 now, u64 *seconds)
{
	static const char *const forms[] = { "%F %T", "%FT%T", "%F %R", "%FT%R", "%F" };

	if (length_parse(text, seconds)) {
		*seconds = now - MIN(*seconds, now - 1);
		return NULL;
	}
	if (*text == '@' && text_to_u64(text + 1, 10, seconds) && *seconds &&
	    *seconds <= UINT32_MAX)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct tm parts = { .tm_isdst = -1 };
		const char *rest = strptime(text, forms[i], &parts);
		int day = parts.tm_mday;

		if (!rest || (*rest && strcasecmp(rest, "Z") != 0))
			continue;
		*seconds = (u64)(*rest ? timegm(&parts) : mktime(&parts));
		if (*seconds && *seconds <= UINT32_MAX && parts.tm_mday == day)
			return NULL;
	}
	return error_usage("a time is how long ago, as in 90m, 2h or 7d, or a date such as "
			   "'2024-05-17 14:00', with Z for UTC; not '%s'",
			   text);
}

struct condition *question_restrict(struct question *question, const char *name)
{
	vector_add(&question->conditions, (struct condition){ copy_text(name) });
	return vector_last(&question->conditions);
}

static struct error *bound(struct question *question, bool is_start, const char *text, u64 now)
{
	u64 moment;

	TRY(moment_parse(text, now, &moment));
	if (is_start)
		question->since = MAX(question->since, moment);
	else
		question->until = MIN(question->until ?: moment, moment);
	if (question->until && question->since >= question->until)
		return error_usage("that leaves no time: `since` must lie before `until`");
	return NULL;
}

struct error *question_add(struct question *question, const char *text, u64 now)
{
	size_t length = strcspn(text, "!=");
	AUTO_FREE char *typed = copy_text_part(text, length);
	char *name = text_trim(typed);
	bool negated = text[length] == '!';

	if (text[length + negated] != '=' || !text_matches_whole(LABEL_NAME_PATTERN, name))
		return error_usage("a condition is LABEL=VALUE or LABEL!=VALUE, not '%s'", text);
	for (char *at = name; *at; at++)
		*at = (char)tolower((u8)*at);
	text += length + negated + 1;
	if (!negated && (text_equal(name, "since") || text_equal(name, "until")))
		return bound(question, *name == 's', text, now);

	/* Values are stored so. */
	AUTO_FREE char *valid = text_as_utf8(text);
	struct condition *condition = question_restrict(question, name);
	condition->negated = negated;
	vector_add(&condition->values, text_printable(valid));
	return NULL;
}

void question_copy(struct question *copy, const struct question *question)
{
	*copy = (struct question){ question->since, question->until };
	vector_foreach(each, &question->conditions) {
		struct condition *own = question_restrict(copy, each->name);

		own->negated = each->negated;
		vector_foreach(value, &each->values)
			vector_add(&own->values, copy_text(*value));
	}
}

void question_free(struct question *question)
{
	vector_foreach(each, &question->conditions) {
		free(each->name);
		text_vector_free(&each->values);
	}
	vector_free(&question->conditions);
}

static void write_value_of(const struct store *store, const char *label, struct output *sql)
{
	output_text(sql, "max(CASE WHEN name = ");
	store_quote(store, sql, label);
	output_text(sql, " THEN value ELSE '' END)");
}

void question_write_series(const struct store *store, const struct question *question,
			   const text_vector *labels, struct output *sql)
{
	output_text(sql, "(SELECT series, max(source) AS sender");
	vector_foreach(label, labels) {
		output_text(sql, ", ");
		write_value_of(store, *label, sql);
		output_printf(sql, " AS k%td", label - labels->items);
	}
	/* Every series has an event. */
	output_printf(sql, " FROM %s.labels WHERE day >= %llu AND name IN ('" LABEL_EVENT "'",
		      store->database, question->since / SECONDS_PER_DAY);
	for (size_t i = 0; i < labels->count + question->conditions.count; i++) {
		output_text(sql, ", ");
		store_quote(store, sql,
			    i < labels->count ? labels->items[i] :
						question->conditions.items[i - labels->count].name);
	}
	output_text(sql, ") GROUP BY series");
	vector_foreach(condition, &question->conditions) {
		output_text(sql, condition == question->conditions.items ? " HAVING " : " AND ");
		write_value_of(store, condition->name, sql);
		output_text(sql, condition->negated ? " NOT IN (" : " IN (");
		vector_foreach(value, &condition->values) {
			output_text(sql, value == condition->values.items ? "" : ", ");
			store_quote(store, sql, *value);
		}
		output_char(sql, ')');
	}
	output_char(sql, ')');
}

void question_write_times(const struct question *question, struct output *sql)
{
	output_printf(sql, "time >= %llu AND time < %llu", question->since,
		      question->until ?: UINT32_MAX);
}

/* An interval has a row for each try to send it, and one that counts drops may have grown between
 * them. Drops are told of wherever their time reaches into the question's. */
struct error *question_cover(struct store *store, const struct question *question,
			     struct coverage *coverage)
{
	AUTO_OUTPUT struct output series = { 0 };
	u64 numbers[9];

	question_write_series(store, question, &(text_vector){ 0 }, &series);
	TRY(store_numbers(
		store, numbers, ARRAY_SIZE(numbers),
		"SELECT sum(d = 0), min(time), max(time), max(time * 1000 + m), "
		"sum(m * (d = 0)), sum(t), sum(l), sum(d), sum(u) FROM (SELECT time, source, "
		"max(unsampled) AS u, "
		"max(milliseconds) AS m, max(taken) AS t, max(lost) AS l, max(dropped) AS d "
		"FROM %1$s.intervals WHERE time < %3$llu AND (time >= %2$llu OR (dropped > 0 AND "
		"time * 1000 + milliseconds > %2$llu * 1000)) AND source %4$s (SELECT sender "
		"FROM %5$s AS s) GROUP BY time, source) AS i",
		store->database, question->since, question->until ?: UINT32_MAX, store->dialect->in,
		output_string(&series)));
	*coverage =
		(struct coverage){ numbers[0], numbers[1], numbers[2], (numbers[3] + 999) / 1000,
				   numbers[4], numbers[5], numbers[6], numbers[7],
				   numbers[8] };
	return NULL;
}

struct error *question_values(struct store *store, const struct question *question,
			      const char *label, text_vector *values)
{
	AUTO_OUTPUT struct output series = { 0 }, times = { 0 };

	question_write_series(store, question, &(text_vector){ (char **)&label, 1 }, &series);
	question_write_times(question, &times);
	return store_texts(store, values,
			   "SELECT DISTINCT k0 FROM %s AS s WHERE k0 != '' AND sender %s (SELECT "
			   "DISTINCT source FROM %s.intervals WHERE %s) ORDER BY k0",
			   output_string(&series), store->dialect->in, store->database,
			   output_string(&times));
}

struct error *store_label_names(struct store *store, text_vector *names)
{
	return store_texts(store, names, "SELECT DISTINCT name FROM %s.labels ORDER BY name",
			   store->database);
}
