#include "profile/query.h"

#include "base/text.h"

#define DEFAULT_KEYS "comm,dso,symbol"
#define DEFAULT_PARENT "^sys_|^do_page_fault"

static bool has_column(const column_vector *columns, struct column wanted)
{
	vector_foreach(column, columns)
		if (column->key == wanted.key && column->measure == wanted.measure)
			return true;
	return false;
}

static void add_column(column_vector *columns, struct column column)
{
	if (!has_column(columns, column))
		vector_add(columns, column);
}

static void add_columns(column_vector *columns, const column_vector *more)
{
	vector_foreach(column, more)
		add_column(columns, *column);
}

static void add_measure(column_vector *columns, int measure, bool wanted)
{
	if (wanted)
		add_column(columns, (struct column){ .measure = &measures[measure] });
}

static struct error *unknown_column(const struct query *query, const char *word)
{
	AUTO_OUTPUT struct output names = { 0 };

	for (const struct sort_key *const *table = key_tables; *table; table++)
		for (const struct sort_key *key = *table; key->name; key++)
			output_printf(&names, " %s", key->name);
	for (const struct measure *measure = breakdowns; measure->name; measure++)
		output_printf(&names, " %s", measure->name);
	for (const struct measure *measure = measures; measure->name; measure++)
		output_printf(&names, " %s", measure->name);
	for (size_t i = 0; query->options.labels && i < query->options.labels->count; i++)
		output_printf(&names, " %s", query->options.labels->items[i]);
	return error_usage("the sort key or field '%s' is not supported. These are:%s, and the "
			   "fields of the recording's tracepoints",
			   word, output_string(&names));
}

bool column_exists(const char *name)
{
	bool exists = false;

	for (const struct sort_key *const *table = key_tables; *table; table++)
		for (const struct sort_key *key = *table; key->name; key++)
			exists |= !strcasecmp(key->name, name);
	for (const struct measure *measure = measures; measure->name; measure++)
		exists |= !strcasecmp(measure->name, name);
	return exists;
}

static const struct sort_key *key_named(struct query *query, const char *word, unsigned needs)
{
	vector_foreach(key, &query->field_keys)
		if (text_equal((*key)->name, word))
			return *key;

	struct sort_key *key = allocate(1, sizeof(*key) + strlen(word) + 1);
	const char *name = memcpy(key + 1, word, strlen(word) + 1);
	*key = (struct sort_key){ name, name, .needs = needs };
	if (needs & NEED_LABELS)
		vector_add(&query->labels, copy_text(word));
	return vector_add(&query->field_keys, key);
}

static const struct sort_key *field_key(struct query *query, const char *word)
{
	const format_vector *formats = query->options.formats;
	const text_vector *labels = query->options.labels;

	for (size_t i = 0; labels && i < labels->count; i++)
		if (!strcasecmp(labels->items[i], word))
			return key_named(query, labels->items[i], NEED_LABELS);
	for (size_t i = 0; formats && i < formats->count; i++)
		if (formats->items[i] && field_named(formats->items[i], word))
			return key_named(query, word, NEED_TRACEPOINTS);
	return NULL;
}

/* A whole name wins, then a label or a tracepoint's field, and otherwise the first that starts with
 * the word.
 */
static struct error *find_column(struct query *query, const char *word, bool is_field,
				 struct column *column)
{
	/* As a field, "mem" and "snoop" are breakdowns; as a key, they tell rows apart. */
	for (column->measure = breakdowns; is_field && column->measure->name; column->measure++)
		if (!strcasecmp(column->measure->name, strcasecmp(word, "mem") ? word : "memory"))
			return NULL;
	for (size_t length = strlen(word) + 1; length >= strlen(word); length--) {
		for (const struct sort_key *const *table = key_tables; *table; table++) {
			column->measure = NULL;
			for (column->key = *table; column->key->name; column->key++)
				if (!strncasecmp(column->key->name, word, length))
					return NULL;
			column->key = NULL;
			for (column->measure = measures; column->measure->name; column->measure++)
				if (!strncasecmp(column->measure->name, word, length))
					return NULL;
		}
		*column = (struct column){ field_key(query, word) };
		if (column->key)
			return NULL;
	}
	return unknown_column(query, word);
}

/* Keys in braces share a level of the hierarchy. */
static struct error *parse_list(struct query *query, const char *list, bool of_fields,
				column_vector *columns)
{
	for (bool in_braces = false, level_used = false; *list;) {
		size_t length = strcspn(list, "{}, ");
		AUTO_FREE char *word = copy_text_part(list, length);
		struct column column = { 0 };

		if (length) {
			TRY(find_column(query, strcasecmp(word, "samples") ? word : "sample",
					of_fields, &column));
			if (column.key && !has_column(columns, column)) {
				query->levels += !level_used;
				column.level = query->levels - 1;
				level_used = true;
			}
			add_column(columns, column);
		}
		list += length;
		in_braces = *list == '{' || (in_braces && *list != '}');
		level_used &= in_braces && *list != '{';
		list += !!*list;
	}
	return NULL;
}

static struct error *parse_keys(struct query *query, bool fields_only, column_vector *keys)
{
	const char *sort = query->options.sort;

	if (sort ? *sort == '+' : !fields_only)
		TRY(parse_list(query, query->options.usual_keys ?: DEFAULT_KEYS, false, keys));
	if (sort)
		TRY(parse_list(query, sort + (*sort == '+'), false, keys));
	return query->options.parent ? parse_list(query, "parent", false, keys) : NULL;
}

static struct error *compile_parent(struct query *query)
{
	const char *pattern = query->options.parent ?: DEFAULT_PARENT;
	int failure = regcomp(&query->parent_pattern, pattern, REG_EXTENDED | REG_NOSUB);
	char cause[128];

	query->has_parent = !failure;
	if (!failure)
		return NULL;
	regerror(failure, &query->parent_pattern, cause, sizeof(cause));
	return error_usage("'%s' is not a regular expression: %s", pattern, cause);
}

struct error *query_parse(struct query *query, const struct query_options *options)
{
	SCOPED(free_scoped) column_vector keys = { 0 }, fields = { 0 };
	/* A list of fields replaces the usual columns, unless it starts with a plus. */
	bool fields_only = options->fields && *options->fields != '+';

	*query = (struct query){ .options = *options };
	query->options.children &= !options->hierarchy;
	options = &query->options;
	if (options->hierarchy && options->fields)
		return error_usage(
			"--hierarchy cannot go with --fields. Choose the levels with --sort.");
	TRY(parse_keys(query, fields_only, &keys));
	if (options->fields)
		TRY(parse_list(query, options->fields + !fields_only, true, &fields));

	add_measure(&query->columns, MEASURE_LATENCY_CHILDREN,
		    !fields_only && options->latency && options->children);
	add_measure(&query->columns, MEASURE_LATENCY, !fields_only && options->latency);
	add_measure(&query->columns, MEASURE_CHILDREN, !fields_only && options->children);
	add_measure(&query->columns, MEASURE_OVERHEAD, !fields_only);
	if (!has_column(&keys, (struct column){ .measure = &measures[MEASURE_OVERHEAD] }) &&
	    !has_column(&keys, (struct column){ .measure = &measures[MEASURE_LATENCY] }))
		add_columns(&query->order, &query->columns);
	add_measure(&query->columns, MEASURE_KERNEL, !fields_only && options->show_levels);
	add_measure(&query->columns, MEASURE_USER, !fields_only && options->show_levels);
	add_measure(&query->columns, MEASURE_SAMPLES, !fields_only && options->show_samples);
	add_measure(&query->columns, MEASURE_PERIOD, !fields_only && options->show_period);
	add_columns(&query->columns, &fields);
	add_columns(&query->columns, &keys);
	add_columns(&query->order, &keys);
	add_columns(&query->order, &query->columns);
	if (!query->columns.count || (options->hierarchy && !query->levels))
		return error_usage("the list of sort keys or fields is empty");

	query->needs = options->needs | (options->children ? NEED_STACKS : 0);
	vector_foreach(column, &query->columns) {
		query->needs |= column->key ? column->key->needs : column->measure->needs;
		query->has_breakdowns |= column->measure && column->measure->classify;
	}
	if (options->labels && options->labels->count && query->needs & NEED_CPUS)
		return error_usage("a store has no CPUs. Use a recording for that key.");
	if (options->labels && options->labels->count &&
	    (query_has_key(query, &sort_keys[KEY_PID]) ||
	     query_has_key(query, &sort_keys[KEY_TID])))
		return error_usage(
			"a store has no ids of threads. Use the keys process and thread.");
	if (query->needs & NEED_BRANCHES && query->needs & NEED_DATA_ADDRESSES)
		return error_usage(
			"the keys of branches and those of data addresses cannot go together");
	return query_has_key(query, &sort_keys[KEY_PARENT]) ? compile_parent(query) : NULL;
}

void query_free(struct query *query)
{
	if (query->has_leaves)
		regfree(&query->leaf_pattern);
	query->has_leaves = false;
	vector_free(&query->columns);
	vector_free(&query->order);
	vector_free_all(&query->field_keys, free);
	text_vector_free(&query->labels);
	if (query->has_parent)
		regfree(&query->parent_pattern);
	query->has_parent = false;
}

bool query_has_key(const struct query *query, const struct sort_key *key)
{
	return has_column(&query->columns, (struct column){ .key = key });
}
