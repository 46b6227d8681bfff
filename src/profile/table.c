#include "profile/table.h"

/* What has been worked out for a frame. */
struct frame_note {
	const void *class; /* equal for frames that the keys do not tell apart */
	const void *last_class; /* the class of context with which it last led to `last_row` */
	struct row *last_row;
};

enum { PARENT_UNTESTED, PARENT_NO, PARENT_YES };

struct builder {
	struct table *table;
	const struct profile *profile;
	const struct query *query;
	struct intern_pool classes;
	struct pair_map rows_by_class;
	struct frame_note *notes;
	u8 *is_parent; /* by function */
	row_vector rows;
	u64_vector identities;
	/* The tally at hand. */
	struct subject subject;
	const void *class;
};

static const void *class_of(struct builder *builder, const struct subject *subject, bool of_frame)
{
	builder->identities.count = 0;
	vector_reserve(&builder->identities, 1);
	vector_foreach(column, &builder->query->columns)
		if (column->key && column->key->of_frame == of_frame)
			vector_add(&builder->identities, column->key->identity(subject));
	return intern_bytes(&builder->classes, builder->identities.items,
			    builder->identities.count * sizeof(u64));
}

static struct row *new_row(struct table *table, struct subject subject, u64 first)
{
	struct row *row = arena_allocate(&table->arena,
					 sizeof(*row) + table->event_count * sizeof(struct weight));

	row->subject = subject;
	row->first = first;
	return row;
}

static bool frame_passes(const struct builder *builder, const struct frame *frame)
{
	const struct filter *filter = builder->profile->options.filter;

	return (frame->name || !builder->query->options.hide_unresolved) &&
	       (!filter_looks_at_code(filter) ||
		filter_passes_code(filter, frame->site, frame->name, frame->ip));
}

/* NULL for a frame that the filters leave out. */
static struct row *look_up_row(struct builder *builder, struct frame_note *note, u32 frame)
{
	struct subject subject = builder->subject;

	subject.frame = &builder->profile->frames.items[frame];
	if (!frame_passes(builder, subject.frame))
		return NULL;
	note->class = note->class ?: class_of(builder, &subject, true);

	struct row *row =
		pair_map_get(&builder->rows_by_class, KEY(builder->class), KEY(note->class))
			.pointer;
	if (!row) {
		row = new_row(builder->table, subject, ~0ULL);
		pair_map_set_pointer(&builder->rows_by_class, KEY(builder->class), KEY(note->class),
				     row);
		vector_add(&builder->rows, row);
	}
	return row;
}

static inline struct row *row_for(struct builder *builder, u32 frame)
{
	struct frame_note *note = &builder->notes[frame];

	if (note->last_class != builder->class) {
		note->last_class = builder->class;
		note->last_row = look_up_row(builder, note, frame);
	}
	return note->last_row;
}

static inline u32 frame_at(const struct builder *builder, const struct tally *tally, u32 skipped)
{
	return tally->stack[builder->query->options.callers_first ? tally->depth - 1 - skipped :
								    skipped];
}

static const char *find_parent(struct builder *builder, const struct tally *tally)
{
	for (u32 i = 0; i < tally->depth; i++) {
		const struct frame *frame =
			&builder->profile->frames.items[frame_at(builder, tally, i)];
		u8 *verdict = &builder->is_parent[frame->function];

		if (*verdict == PARENT_UNTESTED)
			*verdict = frame->name && !regexec(&builder->query->parent_pattern,
							   frame->name, 0, NULL, 0) ?
					   PARENT_YES :
					   PARENT_NO;
		if (*verdict == PARENT_YES)
			return frame->name;
	}
	return NULL;
}

/* Makes the tally the one at hand. False if the filters leave all of it out. */
static bool enter_tally(struct builder *builder, const struct tally *tally)
{
	const struct query_options *options = &builder->query->options;
	const char *parent = builder->query->has_parent ? find_parent(builder, tally) : NULL;

	if (tally->context->excluded ||
	    (builder->query->has_parent && options->only_with_parent && !parent))
		return false;
	if (tally->context != builder->subject.context || parent != builder->subject.parent) {
		builder->subject = (struct subject){ tally->context, NULL, parent };
		builder->class = class_of(builder, &builder->subject, false);
	}
	/* Where the total leaves a sample out, its callers must too, or they could pass 100%. */
	return !(options->relative || options->hide_unresolved) || row_for(builder, tally->self);
}

static void add_self(struct weight *weight, const struct tally *tally)
{
	weight->period += tally->period;
	weight->samples += tally->samples;
	weight->kernel += tally->cpumode == PERF_RECORD_MISC_KERNEL ? tally->period : 0;
	weight->user += tally->cpumode == PERF_RECORD_MISC_USER ? tally->period : 0;
}

static inline void weigh(struct row *row, const struct tally *tally, u32 event, u32 skipped,
			 const struct frame *frame)
{
	row->weights[event].inclusive += tally->period;
	row->passage_room += !event;
	row->depth = MAX(row->depth, tally->depth - skipped);
	if (tally->first < row->first) {
		row->first = tally->first;
		row->subject.context = tally->context;
		row->subject.frame = frame;
	}
}

/* Visits each row of the tally once: first to weigh the rows, and again to list their passages. */
static inline __attribute__((always_inline)) void visit_rows(struct builder *builder, u32 index,
							     bool listing)
{
	/* Copies, which the compiler need not read again after each store to a row. */
	const struct tally tally = builder->profile->tallies.items[index];
	const struct frame *frames = builder->profile->frames.items;
	const bool backwards = builder->query->options.callers_first;
	const u32 callers = builder->query->options.children ? tally.depth : 0;
	const u32 event = tally.context->event - builder->table->first_event;

	/* The row of the sampled address gets the whole stack, and each other the part from its
	 * frame on. */
	for (u32 i = 0; i <= callers; i++) {
		u32 skipped = i ? i - 1 : 0,
		    frame = i ? tally.stack[backwards ? tally.depth - i : skipped] : tally.self;
		struct row *row = row_for(builder, frame);

		if (!row || row->last_tally == index + 1)
			continue;
		row->last_tally = index + 1;
		if (!listing)
			weigh(row, &tally, event, skipped, &frames[frame]);
		else if (row->passages)
			row->passages[row->passage_count++] = (struct passage){ index, skipped };
	}
}

static void weigh_rows(struct builder *builder)
{
	struct table *table = builder->table;

	for (u32 i = 0; i < builder->profile->tallies.count; i++) {
		const struct tally *tally = &builder->profile->tallies.items[i];
		u32 event = tally->context->event - table->first_event;

		if (event >= table->event_count)
			continue;
		bool passes = enter_tally(builder, tally);
		bool unresolved = builder->query->options.hide_unresolved &&
				  !builder->profile->frames.items[tally->self].name;

		if (passes || !(builder->query->options.relative || unresolved))
			add_self(&table->totals[event], tally);
		if (!passes)
			continue;
		struct row *own = row_for(builder, tally->self);
		if (own)
			add_self(&own->weights[event], tally);
		visit_rows(builder, i, false);
	}
}

static void list_passages(struct builder *builder, double tree_percent)
{
	struct table *table = builder->table;

	vector_foreach(each, &builder->rows) {
		struct row *row = *each;

		row->last_tally = 0;
		if (row->weights->inclusive >=
		    (u64)((double)table->totals->period * tree_percent / 100))
			row->passages =
				ARENA_ARRAY(&table->arena, struct passage, row->passage_room);
	}
	for (u32 i = 0; i < builder->profile->tallies.count; i++) {
		const struct tally *tally = &builder->profile->tallies.items[i];

		if (tally->context->event == table->first_event && tally->depth &&
		    enter_tally(builder, tally))
			visit_rows(builder, i, true);
	}
}

static int compare_by(const struct table *table, const struct column *column, const struct row *a,
		      const struct row *b)
{
	int order = 0;

	if (column->key)
		return column->key->compare(&a->subject, &b->subject);
	/* Of two rows with the same inclusive weight, the caller comes first, if the trees show it.
	 */
	if (column->measure == &measures[MEASURE_CHILDREN]) {
		order = table->has_trees ? COMPARE(a->depth, b->depth) : 0;
		return COMPARE(b->weights->inclusive, a->weights->inclusive) ?:
			       table->query->options.callers_first	     ? -order :
									       order;
	}
	for (u32 event = 0; !order && event < table->event_count; event++)
		order = COMPARE(measure_value(column->measure, &b->weights[event]),
				measure_value(column->measure, &a->weights[event]));
	return order;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	const struct table *table = context;
	int order = 0;

	vector_foreach(column, &table->query->order) {
		bool other_level =
			table->query->options.hierarchy && column->key && column->level != a->level;

		if (!other_level && (order = compare_by(table, column, a, b)))
			break;
	}
	return order ?: COMPARE(a->first, b->first);
}

static void sort_rows(struct table *table, row_vector *rows)
{
	if (rows->count)
		qsort_r((void *)rows->items, rows->count, sizeof(struct row *), compare_rows,
			table);
	vector_foreach(row, rows)
		sort_rows(table, &(*row)->children);
}

/* The row above the leaf at a level, made if need be. */
static struct row *ancestor(struct builder *builder, struct row *above, u32 level,
			    const struct row *leaf)
{
	builder->identities.count = 0;
	vector_foreach(column, &builder->query->columns)
		if (column->key && column->level == level)
			vector_add(&builder->identities, column->key->identity(&leaf->subject));

	u64 class = KEY(intern_bytes(&builder->classes, builder->identities.items,
				     builder->identities.count * sizeof(u64)));
	struct row *row = pair_map_get(&builder->rows_by_class, KEY(above), class).pointer;
	if (!row) {
		row_vector *siblings = above ? &above->children : &builder->table->rows;

		row = new_row(builder->table, leaf->subject, leaf->first);
		row->level = level;
		pair_map_set_pointer(&builder->rows_by_class, KEY(above), class, row);
		vector_add(siblings, row);
	}
	return row;
}

static void place_leaf(struct builder *builder, struct row *leaf)
{
	struct table *table = builder->table;
	row_vector *siblings = &table->rows;
	struct row *above = NULL;

	leaf->level = builder->query->options.hierarchy ? builder->query->levels - 1 : 0;
	for (u32 level = 0; level < leaf->level; level++) {
		above = ancestor(builder, above, level, leaf);
		above->first = MIN(above->first, leaf->first);
		for (u32 event = 0; event < table->event_count; event++) {
			struct weight *sum = &above->weights[event];
			const struct weight *part = &leaf->weights[event];

			*sum = (struct weight){ sum->period + part->period,
						sum->samples + part->samples,
						sum->inclusive + part->inclusive,
						sum->kernel + part->kernel,
						sum->user + part->user };
		}
		siblings = &above->children;
	}
	vector_add(siblings, leaf);
	vector_add(&table->leaves, leaf);
}

void table_build(struct table *table, const struct profile *profile, const struct query *query,
		 u32 first_event, u32 event_count, double tree_percent)
{
	AUTO_FREE struct frame_note *notes = NEW_ARRAY(struct frame_note, profile->frames.count);
	AUTO_FREE u8 *is_parent = NEW_ARRAY(u8, profile->function_count);
	struct builder builder = { .table = table,
				   .profile = profile,
				   .query = query,
				   .notes = notes,
				   .is_parent = is_parent };

	*table = (struct table){ .profile = profile,
				 .query = query,
				 .first_event = first_event,
				 .event_count = event_count };
	table->totals = ARENA_ARRAY(&table->arena, struct weight, event_count);
	weigh_rows(&builder);
	table->has_trees = tree_percent >= 0;
	if (table->has_trees)
		list_passages(&builder, tree_percent);
	/* A row is looked up to test a filter, and may then get no weight at all. */
	vector_foreach(row, &builder.rows)
		if ((*row)->first != ~0ULL)
			place_leaf(&builder, *row);
	sort_rows(table, &table->rows);

	intern_pool_free(&builder.classes);
	pair_map_free(&builder.rows_by_class);
	vector_free(&builder.rows);
	vector_free(&builder.identities);
}

static void free_rows(row_vector *rows)
{
	vector_foreach(row, rows)
		free_rows(&(*row)->children);
	vector_free(rows);
}

void table_free(struct table *table)
{
	free_rows(&table->rows);
	vector_free(&table->leaves);
	arena_free(&table->arena);
}

double row_percent(const struct table *table, const struct row *row)
{
	return percent_of(row->weights->inclusive, table->totals->period);
}
