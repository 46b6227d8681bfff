#include "analysis/kernel_memory.h"

#include "base/text.h"
#include "kernel/topology.h"
#include "profile/symbolizer.h"
#include "replay/feed.h"

#define HIGHEST_ORDER 30

enum memory_event { EVENT_OTHER, SLAB_ALLOCATED, SLAB_FREED, PAGE_ALLOCATED, PAGE_FREED };

/* What is live at a place. */
struct live_block {
	u32 rows[2]; /* by caller, and by place */
	s32 cpu;
	u64 *of_order; /* for pages: the count that has it */
	u64 bytes; /* 0 once it is freed */
};

struct allocator {
	struct memory_table *table;
	struct pair_map rows[2], live; /* from 1 */
	VECTOR(struct live_block) blocks;
};

struct memory_reader {
	struct recording *recording;
	const struct kernel_memory_options *options;
	struct allocator slabs, pages;
	int_vector kinds; /* by event */
	topology cpus;
};

static enum memory_event kind_of(const struct tracepoint *format)
{
	static const struct {
		const char *name;
		enum memory_event kind;
	} known[] = { { "kmalloc", SLAB_ALLOCATED },
		      { "kmalloc_node", SLAB_ALLOCATED },
		      { "kmem_cache_alloc", SLAB_ALLOCATED },
		      { "kmem_cache_alloc_node", SLAB_ALLOCATED },
		      { "kfree", SLAB_FREED },
		      { "kmem_cache_free", SLAB_FREED },
		      { "mm_page_alloc", PAGE_ALLOCATED },
		      { "mm_page_free", PAGE_FREED } };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (tracepoint_is(format, "kmem", known[i].name))
			return known[i].kind;
	return EVENT_OTHER;
}

static memory_row_vector *rows_of(const struct allocator *allocator, size_t which)
{
	return which ? &allocator->table->by_place : &allocator->table->by_caller;
}

static void add_to(struct memory_total *total, u64 bytes)
{
	total->count++;
	total->bytes += bytes;
}

static struct live_block *block_at(const struct allocator *allocator, u64 place)
{
	u64 number = pair_map_get(&allocator->live, place, 0).number;

	return number ? vector_at(&allocator->blocks, number - 1) : NULL;
}

/* `it` has the figures of one allocation. */
static void add_block(struct allocator *allocator, const struct scene *scene, struct memory_row it,
		      s32 cpu)
{
	struct live_block block = { .cpu = cpu, .bytes = it.bytes };
	u64 kind = hash_pair(it.flags, it.order << 32 | it.mobility);

	for (size_t which = 0; which < ARRAY_SIZE(block.rows); which++) {
		memory_row_vector *rows = rows_of(allocator, which);
		u64 key = which ? it.place : it.caller,
		    number = pair_map_get(&allocator->rows[which], key, kind).number;

		if (!number) {
			struct named_frame caller =
				symbolize_one(scene, PERF_RECORD_MISC_KERNEL, it.caller, 0);

			vector_add(rows,
				   (struct memory_row){ it.place, it.caller, caller.function,
							caller.site ? caller.site->offset : 0,
							.order = it.order, .mobility = it.mobility,
							.flags = it.flags });
			pair_map_set(&allocator->rows[which], key, kind, number = rows->count);
		}

		struct memory_row *row = vector_at(rows, block.rows[which] = (u32)number - 1);
		row->hits++;
		row->bytes += it.bytes;
		row->wanted_bytes += it.wanted_bytes;
	}
	if (!block_at(allocator, it.place)) {
		vector_add(&allocator->blocks, block);
		pair_map_set(&allocator->live, it.place, 0, allocator->blocks.count);
	}
	*block_at(allocator, it.place) = block;
	add_to(&allocator->table->allocated, it.bytes);
}

static void take_object(struct memory_reader *reader, const struct tracepoint *format,
			const struct sample *sample, const struct scene *scene)
{
	struct cursor raw = sample->extra.raw;
	struct memory_row it = { tracepoint_number(format, "ptr", raw),
				 tracepoint_number(format, "call_site", raw),
				 .bytes = tracepoint_number(format, "bytes_alloc", raw),
				 .wanted_bytes = tracepoint_number(format, "bytes_req", raw) };
	s32 node =
		tracepoint_field(format, "node") ? (s32)tracepoint_number(format, "node", raw) : -1;

	if (!it.place)
		return;
	add_block(&reader->slabs, scene, it, sample->cpu);
	reader->slabs.table->wanted_bytes += it.wanted_bytes;
	reader->slabs.table->from_other_nodes +=
		node >= 0 && node != topology_place(&reader->cpus, sample->cpu).node;
}

static void free_object(struct allocator *slabs, u64 address, s32 cpu)
{
	struct live_block *block = block_at(slabs, address);

	if (!block || !block->bytes)
		return;
	add_to(&slabs->table->freed, block->bytes);
	for (size_t which = 0; which < ARRAY_SIZE(block->rows); which++)
		vector_at(rows_of(slabs, which), block->rows[which])->ping_pongs +=
			cpu != block->cpu;
	block->bytes = 0;
}

/* The first that is not the page allocator's own. */
static u64 caller_of_pages(const struct sample *sample, const struct scene *scene)
{
	static const char *const own[] = { "*alloc*_page*",
					   "*get_free_page*",
					   "*get_zeroed_page*",
					   "*folio_alloc*",
					   "*alloc_folio*",
					   "*trace_*",
					   NULL };
	struct chain_walk walk = sample_walk(sample, UINT32_MAX);

	for (u64 address; chain_next(&walk, &address) && walk.cpumode == PERF_RECORD_MISC_KERNEL;) {
		const char *function = symbolize_one(scene, walk.cpumode, address, 0).function;

		if (!function || !text_matches_any(own, function))
			return address;
	}
	return sample->ip;
}

static void note_flags(struct memory_table *table, const struct tracepoint *format,
		       struct cursor raw, u64 value)
{
	size_t at = vector_partition_point(&table->flags, each, each->value < value);
	const struct tracepoint_field *field = tracepoint_field(format, "gfp_flags");
	AUTO_OUTPUT struct output names = { 0 };

	if (at < table->flags.count && table->flags.items[at].value == value)
		return;
	if (field)
		tracepoint_field_print(&names, format, field, raw);
	vector_reserve(&table->flags, table->flags.count + 1);
	memmove(table->flags.items + at + 1, table->flags.items + at,
		(table->flags.count++ - at) * sizeof(*table->flags.items));
	table->flags.items[at].value = value;
	table->flags.items[at].names = copy_text(output_string(&names));
}

static struct memory_row read_pages(const struct memory_reader *reader,
				    const struct tracepoint *format, struct cursor raw)
{
	u64 order = MIN(tracepoint_number(format, "order", raw), HIGHEST_ORDER);

	return (struct memory_row){
		tracepoint_number(format, tracepoint_field(format, "pfn") ? "pfn" : "page", raw),
		.bytes = (u64)tracepoints_page_size(reader->recording->tracepoints) << order,
		.order = order
	};
}

static void take_pages(struct memory_reader *reader, const struct tracepoint *format,
		       const struct sample *sample, const struct scene *scene)
{
	struct memory_table *table = reader->pages.table;
	struct memory_row it = read_pages(reader, format, sample->extra.raw);

	if (it.place == UINT64_MAX || it.place == UINT32_MAX) {
		add_to(&table->failed, it.bytes);
		return;
	}
	it.mobility = MIN(tracepoint_number(format, "migratetype", sample->extra.raw), PAGES_OTHER);
	it.flags = tracepoint_number(format, "gfp_flags", sample->extra.raw);
	it.caller = caller_of_pages(sample, scene);
	note_flags(table, format, sample->extra.raw, it.flags);
	add_block(&reader->pages, scene, it, sample->cpu);

	struct live_block *block = block_at(&reader->pages, it.place);
	if (block && it.order < PAGE_ORDERS)
		block->of_order = &table->by_order[it.order][it.mobility];
	if (it.order < PAGE_ORDERS)
		table->by_order[it.order][it.mobility]++;
}

static void free_pages(struct memory_reader *reader, struct memory_row it)
{
	struct allocator *pages = &reader->pages;
	struct live_block *block = block_at(pages, it.place);

	add_to(&pages->table->freed, it.bytes);
	if (!block || !block->bytes) {
		add_to(&pages->table->only_freed, it.bytes);
		return;
	}
	for (size_t which = 0; reader->options->only_live && which < ARRAY_SIZE(block->rows);
	     which++) {
		vector_at(rows_of(pages, which), block->rows[which])->hits--;
		vector_at(rows_of(pages, which), block->rows[which])->bytes -= block->bytes;
	}
	if (reader->options->only_live && block->of_order)
		--*block->of_order;
	block->bytes = 0;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct memory_reader *reader = context;
	const struct tracepoint *format =
		tracepoint_of(reader->recording->tracepoints, sample->event);
	int kind = sample->event->index < reader->kinds.count &&
				   filter_passes_time(reader->options->filter, sample->time) ?
			   reader->kinds.items[sample->event->index] :
			   EVENT_OTHER;

	if (kind == SLAB_ALLOCATED)
		take_object(reader, format, sample, scene);
	else if (kind == SLAB_FREED)
		free_object(&reader->slabs, tracepoint_number(format, "ptr", sample->extra.raw),
			    sample->cpu);
	else if (kind == PAGE_ALLOCATED)
		take_pages(reader, format, sample, scene);
	else if (kind == PAGE_FREED)
		free_pages(reader, read_pages(reader, format, sample->extra.raw));
	return NULL;
}

static void finish(struct allocator *allocator)
{
	for (size_t which = 0; which < ARRAY_SIZE(allocator->rows); which++) {
		memory_row_vector *rows = rows_of(allocator, which);
		size_t kept = 0;

		vector_foreach(row, rows)
			if (row->hits)
				rows->items[kept++] = *row;
		rows->count = kept;
		pair_map_free(&allocator->rows[which]);
	}
	pair_map_free(&allocator->live);
	vector_free(&allocator->blocks);
}

struct error *kernel_memory_read(struct recording *recording,
				 const struct kernel_memory_options *options,
				 struct memory_table *slabs, struct memory_table *pages)
{
	struct memory_reader reader = { recording, options, { slabs }, { pages } };
	struct error *error = NULL;
	u64 present = 0;

	TRY(recording_read_tracepoints(recording));
	vector_foreach(event, &recording->header->events) {
		enum memory_event kind = kind_of(tracepoint_of(recording->tracepoints, *event));

		vector_add(&reader.kinds,
			   (kind >= PAGE_ALLOCATED ? options->pages : options->slabs) ?
				   (int)kind :
				   EVENT_OTHER);
		present |= BIT(kind);
	}
	if (options->slabs && !(present & BIT(SLAB_ALLOCATED)))
		error = error_new("%s has no slab allocations. Record with `sear kmem record "
				  "--slab`, or ask for --page.",
				  recording->header->path);
	else if (options->pages && !(present & BIT(PAGE_ALLOCATED)))
		error = error_new(
			"%s has no page allocations. Record with `sear kmem record --page`.",
			recording->header->path);
	topology_from_header(recording->header, 0, &reader.cpus);
	error = error ?:
			recording_feed(recording, true,
				       (struct sink){ take_sample, NULL, &reader });
	finish(&reader.slabs);
	finish(&reader.pages);
	vector_free(&reader.kinds);
	vector_free(&reader.cpus);
	return error;
}

static int compare_by(const struct memory_row *a, const struct memory_row *b, enum memory_key key)
{
	switch (key) {
	case MEMORY_PLACE:
		return COMPARE(a->place, b->place);
	case MEMORY_CALLER:
		return COMPARE(a->caller, b->caller);
	case MEMORY_BYTES:
		return COMPARE(a->bytes, b->bytes);
	case MEMORY_HITS:
		return COMPARE(a->hits, b->hits);
	case MEMORY_PING_PONG:
		return COMPARE(a->ping_pongs, b->ping_pongs);
	case MEMORY_WASTE:
		return COMPARE(wasted_percent(a->bytes, a->wanted_bytes),
			       wasted_percent(b->bytes, b->wanted_bytes));
	case MEMORY_ORDER:
		return COMPARE(a->order, b->order);
	case MEMORY_MOBILITY:
		return COMPARE(a->mobility, b->mobility);
	default:
		return COMPARE(a->flags, b->flags);
	}
}

static int compare_rows(const void *left, const void *right, void *keys)
{
	vector_foreach(key, (const int_vector *)keys)
		if (compare_by(right, left, (enum memory_key) * key))
			return compare_by(right, left, (enum memory_key) * key);
	return compare_by(left, right, MEMORY_CALLER)	     ?:
		       compare_by(left, right, MEMORY_PLACE) ?:
							       compare_by(left, right, MEMORY_FLAGS);
}

void memory_rows_sort(memory_row_vector *rows, const int_vector *keys)
{
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, (void *)keys);
}

void memory_table_free(struct memory_table *table)
{
	vector_free(&table->by_caller);
	vector_free(&table->by_place);
	vector_foreach(flags, &table->flags)
		free(flags->names);
	vector_free(&table->flags);
}
