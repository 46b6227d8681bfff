#include "profile/table.h"

#include "base/workers.h"

#define LEAST_SHARE 4096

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
	/* Each thread lists the passages of a share of the tallies. By row: how many come before.
	 */
	u32_vector earlier_passages[MAX_WORKERS];
	u32 share_size;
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
			vector_add(&builder->identities, key_identity(column->key, subject));
	return intern_bytes(&builder->classes, builder->identities.items,
			    builder->identities.count * sizeof(u64));
}

static struct row *new_row(struct table *table, struct subject subject, u64 first)
{
	struct row *row = arena_allocate(
		&table->arena, sizeof(*row) + table->events.count * sizeof(struct weight));

	row->subject = subject;
	row->first = first;
	if (table->query->has_breakdowns)
		row->parts = ARENA_NEW(&table->arena, struct parts);
	return row;
}

static bool is_shown(const struct builder *builder, const struct frame *frame)
{
	const struct query_options *options = &builder->query->options;

	return !(options->hide_unresolved && frame_is_nameless(frame)) &&
	       frame_passes(frame, builder->profile->options.filter) &&
	       frame_passes(frame, options->zoom);
}

/* NULL for a frame that the filters leave out. */
static struct row *look_up_row(struct builder *builder, struct frame_note *note, u32 frame)
{
	struct subject subject = builder->subject;

	subject.frame = &builder->profile->frames.items[frame];
	if (!is_shown(builder, subject.frame))
		return NULL;
	note->class = note->class ?: class_of(builder, &subject, true);

	struct row *row =
		pair_map_get(&builder->rows_by_class, KEY(builder->class), KEY(note->class))
			.pointer;
	if (!row) {
		row = new_row(builder->table, subject, ~0ULL);
		pair_map_set_pointer(&builder->rows_by_class, KEY(builder->class), KEY(note->class),
				     row);
		row->number = (u32)builder->rows.count;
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

static inline u32 frame_at(const struct tally *tally, u32 skipped, bool backwards)
{
	return tally->stack[backwards ? tally->depth - 1 - skipped : skipped];
}

static const char *find_parent(struct builder *builder, const struct tally *tally)
{
	for (u32 i = 0; i < tally->depth; i++) {
		const struct frame *frame =
			&builder->profile->frames
				 .items[frame_at(tally, i, builder->query->options.callers_first)];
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

	if (!context_passes(tally->context, options->zoom) ||
	    (builder->query->has_parent && options->only_with_parent && !parent))
		return false;
	if (tally->context != builder->subject.context || parent != builder->subject.parent) {
		builder->subject = (struct subject){ tally->context, NULL, parent };
		builder->class = class_of(builder, &builder->subject, false);
	}
	/* Where the total leaves a sample out, its callers must too, or they could pass 100%. */
	return !(options->relative || options->hide_unresolved) || row_for(builder, tally->self);
}

static inline void weigh(struct row *row, const struct tally *tally, u32 event, u32 skipped,
			 const struct frame *frame, u64 latency)
{
	row->weights[event].inclusive += tally->period;
	row->weights[event].inclusive_latency += latency;
	row->passage_room += !event;
	row->depth = MAX(row->depth, tally->depth - skipped);
	if (tally->first < row->first) {
		row->first = tally->first;
		row->subject.context = tally->context;
		row->subject.frame = frame;
	}
}

/* Of a row, for one share. */
struct listing {
	struct passage *next; /* NULL if they are not wanted */
	u32 last_tally;
};

/* Visits each row of the tally once: first to weigh the rows, and again to list their passages. */
static inline __attribute__((always_inline)) void visit_rows(struct builder *builder, u32 index,
							     struct listing *listings)
{
	/* Copies, which the compiler need not read again after each store to a row. */
	const struct tally tally = builder->profile->tallies.items[index];
	const struct frame *frames = builder->profile->frames.items;
	const bool backwards = builder->query->options.callers_first;
	const u64 latency = tally_latency(&tally);
	const u32 callers = builder->query->options.children ? tally.depth : 0;
	const u32 event = tally.context->event - builder->table->events.first;

	/* The row of the sampled address gets the whole stack, and each other the part from its
	 * frame on. */
	for (u32 i = 0; i <= callers; i++) {
		u32 skipped = i ? i - 1 : 0,
		    frame = i ? frame_at(&tally, skipped, backwards) : tally.self;
		struct row *row = row_for(builder, frame);

		if (row && listings) {
			struct listing *listing = &listings[row->number];

			if (listing->next && listing->last_tally != index + 1)
				*listing->next++ = (struct passage){ index, skipped };
			listing->last_tally = index + 1;
		} else if (row && row->last_tally != index + 1) {
			row->last_tally = index + 1;
			weigh(row, &tally, event, skipped, &frames[frame], latency);
		}
	}
}

static void add_parts(struct table *table, struct row *row, const struct tally *tally)
{
	for (size_t i = 0; i < BREAKDOWN_COUNT; i++) {
		u32 part = breakdowns[i].classify(tally->context->detail.data_source);

		row->parts->periods[i][part] += tally->period;
		table->all_parts.periods[i][part] += tally->period;
	}
}

static void weigh_rows(struct builder *builder)
{
	struct table *table = builder->table;

	builder->share_size =
		(u32)MAX(builder->profile->tallies.count / workers_available() + 1, LEAST_SHARE);
	for (u32 i = 0, share_end = builder->share_size; i < builder->profile->tallies.count; i++) {
		const struct tally *tally = &builder->profile->tallies.items[i];
		u32 event = tally->context->event - table->events.first;

		if (i == share_end) {
			vector_foreach(row, &builder->rows)
				vector_add(&builder->earlier_passages[i / builder->share_size],
					   (*row)->passage_room);
			share_end += builder->share_size;
		}
		if (event >= table->events.count)
			continue;
		bool passes = enter_tally(builder, tally);
		bool unresolved = builder->query->options.hide_unresolved &&
				  frame_is_nameless(&builder->profile->frames.items[tally->self]);

		if (passes || !(builder->query->options.relative || unresolved))
			weight_add_tally(&table->totals[event], tally);
		if (!passes)
			continue;
		struct row *own = row_for(builder, tally->self);
		if (own)
			weight_add_tally(&own->weights[event], tally);
		if (own && own->parts)
			add_parts(table, own, tally);
		visit_rows(builder, i, NULL);
	}
}

/* All classes and rows are there already, so a copy of the builder only looks them up. */
static void list_share(void *context, size_t share)
{
	const struct builder *shared = context;
	const struct profile *profile = shared->profile;
	const u32_vector *earlier = &shared->earlier_passages[share];
	AUTO_FREE struct listing *listings = NEW_ARRAY(struct listing, shared->rows.count);
	struct builder builder = *shared;

	builder.notes = copy_bytes(shared->notes, profile->frames.count * sizeof(*shared->notes));
	builder.identities = (u64_vector){ 0 };
	for (size_t i = 0; i < shared->rows.count; i++)
		if (shared->rows.items[i]->passages)
			listings[i].next = shared->rows.items[i]->passages +
					   (i < earlier->count ? earlier->items[i] : 0);
	for (size_t i = share * shared->share_size;
	     i < MIN((share + 1) * shared->share_size, profile->tallies.count); i++) {
		const struct tally *tally = &profile->tallies.items[i];

		if (tally->context->event == shared->table->events.first &&
		    enter_tally(&builder, tally))
			visit_rows(&builder, (u32)i, listings);
	}
	free(builder.notes);
	vector_free(&builder.identities);
}

void table_list_passages(struct table *table, double least_percent)
{
	struct builder *builder = table->builder;

	vector_foreach(each, &builder->rows) {
		struct row *row = *each;

		if (!row->passages &&
		    row->weights->inclusive >=
			    (u64)((double)table->totals->period * least_percent / 100))
			row->passages =
				ARENA_ARRAY(&table->arena, struct passage, row->passage_room);
		row->passage_count = row->passages ? row->passage_room : 0;
	}
	workers_run((builder->profile->tallies.count + builder->share_size - 1) /
			    builder->share_size,
		    list_share, builder);
}

/* Faster than visiting every row: most frames are told apart from the row's by one comparison. */
void table_list_row(struct table *table, struct row *row)
{
	struct builder *builder = table->builder;
	const struct profile *profile = table->profile;
	const bool backwards = table->query->options.callers_first,
		   callers = table->query->options.children;
	const void *class = builder->notes[row->subject.frame - profile->frames.items].class;
	AUTO_FREE bool *fits = NEW_ARRAY(bool, profile->frames.count);

	if (row->passages || row->children.count)
		return;
	for (size_t i = 0; i < profile->frames.count; i++)
		fits[i] = builder->notes[i].class == class;
	row->passages = ARENA_ARRAY(&table->arena, struct passage, row->passage_room);
	vector_foreach(tally, &profile->tallies) {
		u32 skipped = 0, depth = callers ? tally->depth : 0;

		while (!fits[tally->self] && skipped < depth &&
		       !fits[frame_at(tally, skipped, backwards)])
			skipped++;
		if ((fits[tally->self] || skipped < depth) &&
		    tally->context->event == table->events.first && enter_tally(builder, tally) &&
		    row_for(builder, fits[tally->self] ?
					     tally->self :
					     frame_at(tally, skipped, backwards)) == row)
			row->passages[row->passage_count++] =
				(struct passage){ (u32)(tally - profile->tallies.items), skipped };
	}
}

static int compare_by(const struct table *table, const struct column *column, const struct row *a,
		      const struct row *b)
{
	u32 leading = table->query->options.sort_event < table->events.count ?
			      table->query->options.sort_event :
			      0;
	int order = 0;

	if (column->key)
		return key_compare(column->key, &a->subject, &b->subject);
	/* Of two rows with the same inclusive weight, the caller comes first, if the trees show it.
	 */
	if (column->measure == &measures[MEASURE_CHILDREN]) {
		order = table->has_trees ? COMPARE(a->depth, b->depth) : 0;
		return COMPARE(b->weights[leading].inclusive, a->weights[leading].inclusive) ?:
			       table->query->options.callers_first ? -order :
								     order;
	}
	for (u32 i = 0; !order && i <= table->events.count; i++) {
		u32 event = i ? i - 1 : leading;

		order = COMPARE(measure_value(column->measure, &b->weights[event]),
				measure_value(column->measure, &a->weights[event]));
	}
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
			vector_add(&builder->identities, key_identity(column->key, &leaf->subject));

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
		for (u32 event = 0; event < table->events.count; event++)
			weight_add(&above->weights[event], &leaf->weights[event]);
		above->subject.samples = above->weights->samples;
		for (size_t i = 0; leaf->parts && i < (size_t)BREAKDOWN_COUNT * MOST_PARTS; i++)
			above->parts->periods[i / MOST_PARTS][i % MOST_PARTS] +=
				leaf->parts->periods[i / MOST_PARTS][i % MOST_PARTS];
		siblings = &above->children;
	}
	leaf->subject.samples = leaf->weights->samples;
	vector_add(siblings, leaf);
	vector_add(&table->leaves, leaf);
}

void table_build(struct table *table, const struct profile *profile, const struct query *query,
		 struct event_range events, bool has_trees)
{
	struct builder *builder = NEW(struct builder);

	*builder = (struct builder){ .table = table,
				     .profile = profile,
				     .query = query,
				     .notes = NEW_ARRAY(struct frame_note, profile->frames.count),
				     .is_parent = NEW_ARRAY(u8, profile->function_count) };
	*table = (struct table){ .profile = profile,
				 .query = query,
				 .events = events,
				 .has_trees = has_trees,
				 .builder = builder };
	table->totals = ARENA_ARRAY(&table->arena, struct weight, events.count);
	weigh_rows(builder);
	/* A row is looked up to test a filter, and may then get no weight at all. */
	vector_foreach(row, &builder->rows)
		if ((*row)->first != ~0ULL)
			place_leaf(builder, *row);
	sort_rows(table, &table->rows);
}

static void free_rows(row_vector *rows)
{
	vector_foreach(row, rows)
		free_rows(&(*row)->children);
	vector_free(rows);
}

void table_free(struct table *table)
{
	struct builder *builder = table->builder;

	if (!builder)
		return;
	intern_pool_free(&builder->classes);
	pair_map_free(&builder->rows_by_class);
	vector_free(&builder->rows);
	vector_free(&builder->identities);
	for (size_t i = 0; i < MAX_WORKERS; i++)
		vector_free(&builder->earlier_passages[i]);
	free(builder->notes);
	free(builder->is_parent);
	free(builder);
	free_rows(&table->rows);
	vector_free(&table->leaves);
	arena_free(&table->arena);
	*table = (struct table){ 0 };
}

double row_percent(const struct table *table, const struct row *row)
{
	if (table->query->options.latency)
		return percent_of(row->weights->inclusive_latency, table->totals->latency);
	return percent_of(row->weights->inclusive, table->totals->period);
}
