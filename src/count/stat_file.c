#include "count/stat_file.h"

#include "base/text.h"

#define COMM_SIZE 16
#define FIRST_ID 1
#define MOST_CLUSTERED_CPUS 16000

enum { TERM_AGGREGATION, TERM_INTERVAL, TERM_SCALE, TERM_COUNT };

static void add_update(struct output *out, u64 type, u64 id, const void *bytes, size_t size)
{
	size_t start = record_begin_update(out, type, id);

	output_bytes(out, bytes, size);
	record_end(out, start);
}

static void add_maps(struct output *out, const struct count_table *table,
		     const struct target *target)
{
	size_t start = record_begin(out, RECORD_THREAD_MAP, 0);

	output_u64(out, table->threads.count);
	vector_foreach(thread, &table->threads) {
		size_t length = MIN(strlen(thread->comm), COMM_SIZE - 1);

		output_u64(out, (u64)(s64)thread->tid);
		output_bytes(out, thread->comm, length);
		output_repeat(out, 0, (s64)(COMM_SIZE - length));
	}
	record_end(out, start);

	start = record_begin(out, RECORD_CPU_MAP, 0);
	output_bytes(out, (u16[]){ 0 /* a list */, (u16)target->cpus.count }, 2 * sizeof(u16));
	vector_foreach(cpu, &target->cpus)
		output_bytes(out, &(u16){ (u16)*cpu }, sizeof(u16));
	record_end(out, start);
}

/* No feature section has them. */
static void add_clusters(struct output *out, const struct host *host)
{
	SCOPED(free_scoped) topology places = { 0 };
	size_t start = record_begin_update(out, UPDATE_CLUSTERS, FIRST_ID);

	topology_from_host(host, 0, &places);
	for (size_t cpu = 0; cpu < MIN(places.count, MOST_CLUSTERED_CPUS); cpu++)
		output_u32(out, (u32)places.items[cpu].cluster);
	record_end(out, start);
}

struct error *stat_file_create(const char *path, const struct host *host, struct header *header,
			       const struct count_table *table, const struct target *target,
			       int interval_ms, struct writer **writer)
{
	if (table->threads.count * (COMM_SIZE + sizeof(u64)) + 16 > RECORD_MAX_SIZE ||
	    target->cpus.count * sizeof(u16) + 16 > RECORD_MAX_SIZE)
		return error_new("the file format cannot hold so many threads or CPUs. Name fewer, "
				 "or use `sear stat -x`.");
	vector_foreach(selector, table->events) {
		struct event *event = header_add_event(header, &selector->attr, selector->name);

		header_add_id(header, event, FIRST_ID + event->index);
	}
	feature_commit(header, FEATURE_STAT, &(struct output){ 0 });
	topology_describe_caches(host, header);
	TRY(writer_open(path, host->signals, header, 0, writer));

	struct output *out = writer_buffer(*writer);
	for (u32 i = 0; i < table->events->count; i++) {
		const struct selector *selector = &table->events->items[i];

		if (selector->unit)
			add_update(out, UPDATE_UNIT, FIRST_ID + i, selector->unit,
				   strlen(selector->unit) + 1);
		if (selector->scale != 1)
			add_update(out, UPDATE_SCALE, FIRST_ID + i, &selector->scale,
				   sizeof(double));
	}
	add_maps(out, table, target);
	add_clusters(out, host);

	size_t start = record_begin(out, RECORD_STAT_CONFIG, 0);
	u64 terms[] = { TERM_COUNT,
			TERM_AGGREGATION,
			table->aggregation <= BY_NODE ? table->aggregation : BY_NOTHING,
			TERM_INTERVAL,
			(u64)interval_ms,
			TERM_SCALE,
			!table->unscaled };
	output_bytes(out, terms, sizeof(terms));
	record_end(out, start);
	return writer_flush(*writer);
}

struct error *stat_file_add(struct writer *writer, const struct count_table *table,
			    const reading_vector *readings, u64 elapsed, bool final)
{
	struct output *out = writer_buffer(writer);
	size_t start;

	vector_foreach(reading, readings) {
		if (table->events->items[reading->event].unsupported)
			continue;
		start = record_begin(out, RECORD_STAT, 0);
		output_u64(out, FIRST_ID + reading->event);
		output_u32(out, (u32)reading->cpu);
		output_u32(out, reading->thread);
		output_bytes(out, (u64[]){ reading->value, reading->enabled, reading->running },
			     3 * sizeof(u64));
		record_end(out, start);
	}
	start = record_begin(out, RECORD_STAT_ROUND, 0);
	output_u64(out, final);
	output_u64(out, elapsed);
	record_end(out, start);
	return writer_flush(writer);
}

struct loader {
	const struct header *header;
	selector_vector *selectors;
	struct count_table *table;
	const struct stat_file_visitor *visitor;
	reading_vector readings;
	int_vector clusters; /* by CPU */
};

static void load_threads(struct count_table *table, struct cursor body, bool swap)
{
	u64 count = cursor_u64(&body);

	for (body.swap = swap; count && body.left >= sizeof(u64) + COMM_SIZE; count--) {
		int tid = (int)cursor_u64(&body);
		AUTO_FREE char *comm = copy_text_part(cursor_bytes(&body, COMM_SIZE), COMM_SIZE);

		vector_add(&table->threads, (struct counted_thread){ tid, text_printable(comm) });
	}
}

static void load_terms(const struct loader *loader, struct cursor body)
{
	for (u64 count = cursor_u64(&body); count && body.left; count--) {
		u64 term = cursor_u64(&body), value = cursor_u64(&body);

		if (term == TERM_AGGREGATION && (value <= BY_THREAD || value == BY_NODE))
			*loader->visitor->aggregation = (enum aggregation)value;
		else if (term == TERM_INTERVAL)
			*loader->visitor->intervals = value;
		else if (term == TERM_SCALE)
			loader->table->unscaled = !value;
	}
}

static bool load_reading(struct loader *loader, struct cursor body)
{
	const struct event *event = header_event_by_id(loader->header, cursor_u64(&body));
	struct reading reading = { .cpu = (s32)cursor_u32(&body) };

	reading.thread = cursor_u32(&body);
	reading.value = cursor_u64(&body);
	reading.enabled = cursor_u64(&body);
	reading.running = cursor_u64(&body);
	if (!event || reading.thread >= loader->table->threads.count ||
	    (loader->selectors->count && event->index >= loader->selectors->count))
		return false;
	reading.event = event->index;
	vector_add(&loader->readings, reading);
	return true;
}

/* By the first round the events have their units. One without readings could not be opened. */
static struct error *load_events(struct loader *loader)
{
	enum aggregation by = loader->table->aggregation;
	topology *places = &loader->table->places;

	vector_foreach(each, &loader->header->events) {
		const struct event *event = *each;
		struct selector selector = { .attr = event->attr,
					     .name = copy_text(event->name),
					     .unit = copy_text(event->unit),
					     .scale = event->scale,
					     .leader = event->index,
					     .members = 1,
					     .unsupported = true };

		vector_add(loader->selectors, selector);
	}
	vector_foreach(reading, &loader->readings)
		loader->selectors->items[reading->event].unsupported = false;
	topology_from_header(loader->header, loader->visitor->cache_level, places);
	for (size_t cpu = 0; cpu < MIN(places->count, loader->clusters.count); cpu++)
		places->items[cpu].cluster = loader->clusters.items[cpu];
	if (by == BY_CLUSTER ? !loader->clusters.count :
			       by == BY_CACHE && !header_has(loader->header, FEATURE_CACHE))
		return error_new(
			"%s does not say which CPUs share a %s. Record it again with `sear "
			"stat record -a`.",
			loader->header->path, by == BY_CACHE ? "cache" : "cluster");
	return NULL;
}

static void load_clusters(struct loader *loader, struct cursor body)
{
	cursor_bytes(&body, 2 * sizeof(u64));
	for (body.swap = loader->header->swap; body.left >= sizeof(u32);)
		vector_add(&loader->clusters, (int)cursor_u32(&body));
}

static struct error *load_block(struct loader *loader, struct reader *reader,
				const struct block *block)
{
	block_foreach(record, block) {
		struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);

		if (record->type == RECORD_THREAD_MAP)
			load_threads(loader->table, body, loader->header->swap);
		else if (record_is_update(record, UPDATE_CLUSTERS))
			load_clusters(loader, body);
		else if (record->type == RECORD_STAT_CONFIG)
			load_terms(loader, body);
		else if (record->type == RECORD_STAT && !load_reading(loader, body))
			return reader_damaged(
				reader, block_offset(block, record),
				"a count is of an event or thread that the file does not declare");
		if (record->type != RECORD_STAT_ROUND)
			continue;
		if (!loader->selectors->count)
			TRY(load_events(loader));
		TRY(loader->visitor->counted(loader->visitor->context, &loader->readings,
					     record_word(record, 1), record_word(record, 0)));
		loader->readings.count = 0;
	}
	return NULL;
}

struct error *stat_file_read(struct reader *reader, selector_vector *selectors,
			     struct count_table *table, const struct stat_file_visitor *visitor)
{
	struct loader loader = { reader_header(reader), selectors, table, visitor };
	struct error *error;
	struct block block;

	while (!(error = reader_next(reader, &block)) && block.data &&
	       !(error = load_block(&loader, reader, &block)))
		;
	vector_free(&loader.readings);
	vector_free(&loader.clusters);
	if (error || selectors->count)
		return error;
	return error_new("%s has no counts. Make it with `sear stat record`; for samples, use "
			 "`sear report`.",
			 loader.header->path);
}
