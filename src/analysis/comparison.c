#include "analysis/comparison.h"

#include "base/text.h"
#include "profile/short_names.h"

#include <float.h>
#include <math.h>

#define MAX_WEIGHT 1000000
#define LEVEL_MARK_LENGTH (sizeof("[.] ") - 1)
#define NO_SYMBOL "[no symbol]"

static u64 build_key(const struct build_id *id)
{
	return hash_bytes(id->bytes, sizeof(id->bytes), 0);
}

void common_builds_add(struct common_builds *builds, const struct profile *profile)
{
	vector_foreach(frame, &profile->frames) {
		if (!frame->name || !frame_is_nameless(frame))
			continue;
		u64 key = build_key(&frame->location->dso->id);

		if (pair_map_get(&builds->profiles_with, key, 0).number == builds->profiles)
			pair_map_set(&builds->profiles_with, key, 0, builds->profiles + 1ULL);
	}
	builds->profiles++;
}

bool common_builds_have(const struct common_builds *builds, const struct build_id *id)
{
	return id->size &&
	       pair_map_get(&builds->profiles_with, build_key(id), 0).number == builds->profiles;
}

void common_builds_free(struct common_builds *builds)
{
	pair_map_free(&builds->profiles_with);
}

static const char *cell_text(struct comparison *comparison, const struct sort_key *key,
			     const struct subject *subject, struct output *text)
{
	const struct location *location = subject->frame->location;

	text->length = 0;
	key_text(key, text, subject, &(struct key_style){ 0 });
	if (key == &sort_keys[KEY_DSO] && location && binary_kind_is_generated(location->dso->kind))
		return intern_text(&comparison->pool,
				   "[JIT]"); /* its own name has the process's number */
	if (comparison->whole_functions && key == &sort_keys[KEY_SYMBOL]) {
		text->length =
			LEVEL_MARK_LENGTH +
			(subject->frame->name ? function_stem_length(subject->frame->name) : 0);
		output_text(text, subject->frame->name ? "" : NO_SYMBOL);
	}
	return intern_text(&comparison->pool, output_string(text));
}

static struct compared_row *row_for(struct comparison *comparison, const char *const *cells)
{
	const char *const *own =
		intern_bytes(&comparison->pool, cells, comparison->keys.count * sizeof(*cells));
	struct compared_row *row = pair_map_get(&comparison->by_cells, KEY(own), 0).pointer;

	if (!row) {
		row = arena_allocate(&comparison->pool.arena,
				     sizeof(*row) + comparison->file_count * sizeof(struct cost));
		row->cells = own;
		row->order = comparison->rows.count;
		pair_map_set_pointer(&comparison->by_cells, KEY(own), 0, row);
		vector_add(&comparison->rows, row);
	}
	return row;
}

static void add_cost(struct cost *sum, struct cost part)
{
	sum->period += part.period;
	sum->samples += part.samples;
	wait_cost_add(&sum->waits, part.waits);
}

/* Here and below, `waits` is by tally, or NULL. */
static struct cost cost_of(const struct row *row, const struct wait_cost *waits)
{
	struct cost cost = { row->weights->period, row->weights->samples };

	for (u32 i = 0; waits && i < row->passage_count; i++)
		wait_cost_add(&cost.waits, waits[row->passages[i].tally]);
	return cost;
}

static struct cost total_cost(const struct table *table, const struct wait_cost *waits,
			      struct cost passed)
{
	const struct profile *profile = table->profile;
	struct cost cost = { table->totals->period, table->totals->samples };

	if (cost.period == passed.period)
		return passed;
	for (size_t i = 0; waits && i < profile->tallies.count; i++)
		if (profile->tallies.items[i].context->event == table->events.first)
			wait_cost_add(&cost.waits, waits[i]);
	return cost;
}

static void note_build(struct comparison *comparison, struct compared_row *row,
		       const struct frame *frame)
{
	if (!frame->name || !frame_is_nameless(frame))
		return;
	const struct build_id *id =
		intern_bytes(&comparison->pool, &frame->location->dso->id, sizeof(*id));

	row->build = !row->build || row->build == id ?
			     id :
			     intern_bytes(&comparison->pool, &(struct build_id){ 0 }, sizeof(*id));
}

static void scale_cost(struct cost *cost, double factor)
{
	cost->period = (u64)llround((double)cost->period * factor);
	cost->waits.period = (u64)llround((double)cost->waits.period * factor);
	cost->waits.variance *= factor * factor;
}

void comparison_scale(struct comparison *comparison, u32 file, double factor)
{
	vector_foreach(row, &comparison->rows)
		scale_cost(&(*row)->costs[file], factor);
	scale_cost(&comparison->totals[file], factor);
	scale_cost(&comparison->passed[file], factor);
}

void comparison_add(struct comparison *comparison, u32 file, struct table *table)
{
	const struct event *event = table->profile->header.events.items[table->events.first];
	AUTO_FREE const char **cells = NEW_ARRAY(const char *, comparison->query->columns.count);
	AUTO_OUTPUT struct output text = { 0 };
	bool has_waits =
		comparison->whole_functions && (event_is_wall(event) || event_is_off_cpu(event));
	AUTO_FREE struct wait_cost *waits = has_waits ? profile_wait_costs(table->profile) : NULL;

	if (has_waits)
		table_list_passages(table, 0);
	if (event_is_of_heap(event) && event_counts_bytes(event))
		comparison->byte_interval =
			MAX(comparison->byte_interval, event->attr.sample_period);
	if (!comparison->totals) {
		comparison->passed =
			ARENA_ARRAY(&comparison->pool.arena, struct cost, comparison->file_count);
		comparison->totals =
			ARENA_ARRAY(&comparison->pool.arena, struct cost, comparison->file_count);
		comparison->counts_time =
			attr_is_clock(&event->attr) ||
			(event->attr.type == EVENT_TYPE_FOREIGN && event_counts_time(event));
		vector_foreach(column, &comparison->query->columns)
			if (column->key)
				vector_add(&comparison->keys, column->key);
	}
	vector_foreach(row, &table->rows) {
		for (size_t i = 0; i < comparison->keys.count; i++)
			cells[i] = cell_text(comparison, comparison->keys.items[i],
					     &(*row)->subject, &text);
		struct compared_row *own = row_for(comparison, cells);

		struct cost cost = cost_of(*row, waits);

		add_cost(&own->costs[file], cost);
		add_cost(&comparison->passed[file], cost);
		note_build(comparison, own, (*row)->subject.frame);
	}
	comparison->totals[file] = total_cost(table, waits, comparison->passed[file]);
	common_builds_add(&comparison->builds, table->profile);
}

bool compared_row_is_in(const struct compared_row *row, u32 first, u32 end)
{
	while (first < end && !row->costs[first].samples)
		first++;
	return first < end;
}

static size_t place_of_key(const struct comparison *comparison, int key)
{
	size_t place = 0;

	while (place < comparison->keys.count && comparison->keys.items[place] != &sort_keys[key])
		place++;
	return place;
}

/* The identity of a row with one cell replaced. */
static u64 with_cell(struct comparison *comparison, const struct compared_row *row, size_t place,
		     const char *text)
{
	size_t size = comparison->keys.count * sizeof(text);
	AUTO_FREE const char **cells = copy_bytes(row->cells, size);

	cells[place] = text;
	return KEY(intern_bytes(&comparison->pool, cells, size));
}

static void join(const struct comparison *comparison, struct compared_row *into,
		 struct compared_row *row)
{
	for (u32 file = 0; file < comparison->file_count; file++) {
		add_cost(&into->costs[file], row->costs[file]);
		row->costs[file] = (struct cost){ 0 };
	}
}

static bool overlap(const struct comparison *comparison, const struct compared_row *a,
		    const struct compared_row *b)
{
	for (u32 file = 0; file < comparison->file_count; file++)
		if (a->costs[file].samples && b->costs[file].samples)
			return true;
	return false;
}

static void join_clones(struct comparison *comparison)
{
	SCOPED(pair_map_free) struct pair_map by_stem = { 0 };
	size_t symbol = place_of_key(comparison, KEY_SYMBOL);

	for (size_t i = 0; symbol < comparison->keys.count && i < comparison->rows.count; i++) {
		struct compared_row *row = comparison->rows.items[i];
		const char *name = row->cells[symbol];
		u64 stem = with_cell(
			comparison, row, symbol,
			intern_bytes(&comparison->pool, name, function_stem_length(name)));
		/* The part that was split off is not the function. */
		bool cold = strstr(name, ".cold");
		struct compared_row *first = pair_map_get(&by_stem, stem, cold).pointer;

		if (!first)
			pair_map_set_pointer(&by_stem, stem, cold, row);
		else if (!overlap(comparison, first, row))
			join(comparison, first, row);
	}
}

/* After a rebuild, nothing tells which nameless function has become which. */
static void join_nameless_functions(struct comparison *comparison)
{
	size_t symbol = place_of_key(comparison, KEY_SYMBOL), count = comparison->keys.count;

	for (size_t i = 0; symbol < count && i < comparison->rows.count; i++) {
		struct compared_row *row = comparison->rows.items[i];

		if (!row->build || common_builds_have(&comparison->builds, row->build))
			continue;
		AUTO_FREE const char **cells = copy_bytes(row->cells, count * sizeof(*cells));
		AUTO_FREE char *text =
			format_text("%.*s" NO_SYMBOL, (int)LEVEL_MARK_LENGTH, cells[symbol]);

		cells[symbol] = intern_text(&comparison->pool, text);
		join(comparison, row_for(comparison, cells), row);
	}
}

/* A binary that only one side has. */
struct loner {
	const char *name;
	u64 old_samples, new_samples;
};

/* The samples of a new binary in functions that an old one has too. */
static u64 shared_samples(struct comparison *comparison, size_t dso, const char *old,
			  const char *new, u32 first_new, bool joins)
{
	u64 samples = 0;

	vector_foreach(each, &comparison->rows) {
		struct compared_row *row = *each;

		if (row->cells[dso] != new)
			continue;
		u64 cells = with_cell(comparison, row, dso, old);
		struct compared_row *twin = pair_map_get(&comparison->by_cells, cells, 0).pointer;
		for (u32 file = first_new; twin && file < comparison->file_count; file++)
			samples += row->costs[file].samples;
		if (twin && joins)
			join(comparison, twin, row);
	}
	return samples;
}

static void join_renamed_binaries(struct comparison *comparison, u32 first_new)
{
	AUTO_VECTOR(struct loner) binaries = { 0 };
	SCOPED(pair_map_free) struct pair_map places = { 0 };
	size_t dso = place_of_key(comparison, KEY_DSO);

	if (dso == comparison->keys.count ||
	    place_of_key(comparison, KEY_SYMBOL) == comparison->keys.count)
		return;
	vector_foreach(row, &comparison->rows) {
		u64 place = pair_map_get(&places, KEY((*row)->cells[dso]), 0).number;

		if (!place) {
			vector_add(&binaries, (struct loner){ (*row)->cells[dso] });
			pair_map_set(&places, KEY((*row)->cells[dso]), 0, place = binaries.count);
		}
		for (u32 file = 0; file < comparison->file_count; file++)
			*(file < first_new ? &vector_at(&binaries, place - 1)->old_samples :
					     &vector_at(&binaries, place - 1)->new_samples) +=
				(*row)->costs[file].samples;
	}
	vector_foreach(new, &binaries) {
		for (struct loner *old = binaries.items;
		     !new->old_samples &&old < binaries.items + binaries.count; old++) {
			if (old->new_samples || !shared_samples(comparison, dso, old->name,
								new->name, first_new, false))
				continue;
			notice(comparison->notices,
			       "Note: %s is taken for a new build of %s, as they have functions in "
			       "common.",
			       new->name, old->name);
			old->new_samples = new->old_samples = shared_samples(
				comparison, dso, old->name, new->name, first_new, true);
		}
	}
}

void comparison_finish(struct comparison *comparison, u32 first_new)
{
	size_t kept = 0;

	if (comparison->whole_functions) {
		join_nameless_functions(comparison);
		join_renamed_binaries(comparison, first_new);
	} else {
		join_clones(comparison);
	}
	vector_foreach(row, &comparison->rows)
		if (compared_row_is_in(*row, 0, comparison->file_count))
			comparison->rows.items[kept++] = *row;
	comparison->rows.count = kept;
}

void comparison_free(struct comparison *comparison)
{
	vector_free(&comparison->keys);
	vector_free(&comparison->rows);
	intern_pool_free(&comparison->pool);
	pair_map_free(&comparison->by_cells);
	common_builds_free(&comparison->builds);
}

struct error *diff_formula_parse(struct diff_formula *formula, const char *text)
{
	static const char *const names[] = { "delta-abs", "delta", "ratio" };
	SCOPED(text_vector_free) text_vector words = { 0 };
	int weights[2];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		formula->kind = (enum computation)i;
		if (!strcasecmp(text, names[i]))
			return NULL;
	}
	text_split(text, ":,", &words);
	if (words.count != 3 || strcasecmp(words.items[0], "wdiff") != 0 ||
	    !text_to_int(words.items[1], &weights[0]) ||
	    !text_to_int(words.items[2], &weights[1]) || MIN(weights[0], weights[1]) < 1 ||
	    MAX(weights[0], weights[1]) > MAX_WEIGHT)
		return error_usage("the computation '%s' is not supported. There are delta, "
				   "delta-abs, ratio and wdiff:A,B, with weights from 1 to %d.",
				   text, MAX_WEIGHT);
	*formula = (struct diff_formula){ COMPUTE_WEIGHTED, weights[0], weights[1] };
	return NULL;
}

bool diff_formula_value(const struct diff_formula *formula, const struct comparison *comparison,
			const struct compared_row *row, u32 file, double *value)
{
	struct cost base = row->costs[0], own = row->costs[file];

	if (!own.samples || (formula->kind >= COMPUTE_RATIO && !base.period))
		return false;
	if (formula->kind == COMPUTE_RATIO)
		*value = (double)own.period / (double)base.period;
	else if (formula->kind == COMPUTE_WEIGHTED)
		*value = (double)own.period * (double)formula->new_weight -
			 (double)base.period * (double)formula->base_weight;
	else
		*value = percent_of(own.period, comparison->totals[file].period) -
			 percent_of(base.period, comparison->totals[0].period);
	return true;
}

struct ordering {
	const struct comparison *comparison;
	const struct diff_formula *formula;
	u32 file;
};

/* Higher comes first: values, then N/A, then blanks. */
static double rank(const struct ordering *ordering, const struct compared_row *row, u32 file)
{
	double value;

	if (!row->costs[file].samples)
		return -INFINITY;
	if (!file)
		return (double)row->costs->period;
	if (!diff_formula_value(ordering->formula, ordering->comparison, row, file, &value))
		return -DBL_MAX;
	return ordering->formula->kind == COMPUTE_DELTA_ABS ? fabs(value) : value;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct compared_row *a = *(struct compared_row *const *)left,
				  *b = *(struct compared_row *const *)right;
	const struct ordering *ordering = context;
	int order = 0;

	for (u32 i = 0; !order && i <= ordering->comparison->file_count; i++) {
		u32 file = i ? i - 1 : ordering->file;
		double first = rank(ordering, a, file), second = rank(ordering, b, file);

		order = COMPARE(second, first);
	}
	for (u32 file = 1; !order && file < ordering->comparison->file_count; file++)
		order = COMPARE(b->costs[file].period, a->costs[file].period);
	return order ?: COMPARE(a->order, b->order);
}

void comparison_sort(struct comparison *comparison, const struct diff_formula *formula, u32 file)
{
	if (comparison->rows.count)
		qsort_r((void *)comparison->rows.items, comparison->rows.count,
			sizeof(struct compared_row *), compare_rows,
			&(struct ordering){ comparison, formula, file });
}
