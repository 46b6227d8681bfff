#include "count/count_table.h"

#include "perfdata/core_events.h"

#include <math.h>

void spread_add(struct spread *spread, double value)
{
	double distance = value - spread->mean;

	spread->mean += distance / ++spread->count;
	spread->squares += distance * (value - spread->mean);
}

double spread_error(const struct spread *spread)
{
	return spread->count < 2 ? 0 : sqrt(spread->squares / (spread->count - 1) / spread->count);
}

static u32 first_of_uncore(const struct count_table *table, u32 event)
{
	const struct selector *events = table->events->items, *own = &events[event];

	for (u32 i = 0; !own->metric_name && !table->unmerged && i < event; i++)
		if (events[i].uncore && events[i].origin == own->origin)
			return i;
	return event;
}

static void choose_cells(struct count_table *table)
{
	AUTO_VECTOR(const char *) names = { 0 };

	vector_foreach(event, table->events)
		vector_add(&names, table->merges_cores && !event->metric_name ? event->name : NULL);
	table->shown_as = core_events_match(names.items, names.count);
	for (u32 event = 0; event < table->events->count; event++)
		if (table->events->items[event].uncore)
			table->shown_as[event] = first_of_uncore(table, event);
}

char *count_table_name(const struct count_table *table, u32 event)
{
	const char *name = table->events->items[event].name;

	for (u32 i = event + 1; table->merges_cores && i < table->events->count; i++)
		if (count_table_shown_as(table, i) == event && !table->events->items[i].uncore)
			return core_event_plain_name(name);
	return copy_text(name);
}

static void identify(const struct count_table *table, const struct reading *reading, int *ids)
{
	struct cpu_place place = topology_place(&table->places, reading->cpu);
	enum aggregation by = table->aggregation;

	if (by == BY_NOTHING)
		return;
	ids[0] = by == BY_CPU	 ? reading->cpu :
		 by == BY_THREAD ? (int)reading->thread :
		 by == BY_NODE	 ? place.node :
				   place.socket;
	if (by == BY_DIE || by == BY_CORE || by == BY_CLUSTER || by == BY_CACHE)
		ids[1] = place.die;
	ids[2] = by == BY_CORE	  ? place.core :
		 by == BY_CLUSTER ? place.cluster :
		 by == BY_CACHE	  ? place.cache_level :
				    0;
	ids[3] = by == BY_CACHE ? place.cache_id : 0;
}

static struct count_row *row_for(struct count_table *table, const struct reading *reading)
{
	int ids[4] = { 0 };
	u64 key[2];

	identify(table, reading, ids);
	memcpy(key, ids, sizeof(key));

	struct count_row *row = pair_map_get(&table->rows_by_ids, key[0], key[1]).pointer;
	if (!row) {
		row = allocate(sizeof(*row) + table->events->count * sizeof(struct cell), 1);
		memcpy(row->ids, ids, sizeof(ids));
		pair_map_set_pointer(&table->rows_by_ids, key[0], key[1], row);
		vector_add(&table->rows, row);
	}
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const int *a = (*(struct count_row *const *)left)->ids,
		  *b = (*(struct count_row *const *)right)->ids;

	return COMPARE(a[0], b[0])	   ?:
		       COMPARE(a[1], b[1]) ?:
		       COMPARE(a[2], b[2]) ?:
					     COMPARE(a[3], b[3]);
}

/* A counter that had to share its hardware is scaled up to the time for which it was enabled. */
static void add_reading(struct count_table *table, const struct reading *reading, u32 shown_as)
{
	struct cell *cell = &row_for(table, reading)->cells[shown_as];
	bool shared = reading->running && reading->running < reading->enabled && !table->unscaled;

	cell->sum += shared ? floor((double)reading->value * (double)reading->enabled /
				    (double)reading->running) :
			      (double)reading->value;
	cell->counted_sum += (double)reading->value;
	cell->enabled_sum += reading->enabled;
	cell->running_sum += reading->running;
	if (cell->value.count == 0 && shown_as == reading->event &&
	    (!cell->cpus || cell->last_cpu != reading->cpu))
		cell->cpus++;
	cell->last_cpu = reading->cpu;
}

/* A thread's counters for the kinds of core are enabled together, and run by turns. */
static void add_other_kind(const struct count_table *table, struct cell *cell,
			   const struct cell *other)
{
	if (!other->cpus)
		return;
	cell->counted_sum += other->counted_sum;
	cell->running_sum += other->running_sum;
	if (other->last_cpu >= 0) {
		cell->sum += other->sum;
		cell->enabled_sum += other->enabled_sum;
		cell->cpus += cell->value.count == 0 ? other->cpus : 0;
		return;
	}
	cell->enabled_sum = MAX(MAX(cell->enabled_sum, other->enabled_sum), cell->running_sum);
	cell->sum = table->unscaled || !cell->running_sum ?
			    cell->counted_sum :
			    floor(cell->counted_sum * (double)cell->enabled_sum /
				  (double)cell->running_sum);
}

void count_table_add_run(struct count_table *table, const reading_vector *readings, u64 elapsed)
{
	const struct selector *events = table->events->items;

	if (!table->shown_as)
		choose_cells(table);
	vector_foreach(reading, readings)
		add_reading(table, reading,
			    events[reading->event].uncore ? table->shown_as[reading->event] :
							    reading->event);
	vector_foreach(row, &table->rows) {
		for (u32 i = 0; i < table->events->count; i++)
			if (table->shown_as[i] != i && !events[i].uncore)
				add_other_kind(table, &(*row)->cells[table->shown_as[i]],
					       &(*row)->cells[i]);
		for (struct cell *cell = (*row)->cells; cell < (*row)->cells + table->events->count;
		     cell++) {
			spread_add(&cell->value, cell->sum);
			spread_add(&cell->enabled, (double)cell->enabled_sum);
			spread_add(&cell->running, (double)cell->running_sum);
			spread_add(&cell->counted, cell->counted_sum);
			cell->sum = cell->counted_sum = 0;
			cell->enabled_sum = cell->running_sum = 0;
		}
	}
	vector_sort(&table->rows, compare_rows);
	spread_add(&table->elapsed, (double)elapsed);
	vector_add(&table->run_times, elapsed);
}

static void clear(struct count_table *table)
{
	vector_free_all(&table->rows, free);
	pair_map_free(&table->rows_by_ids);
	vector_free(&table->run_times);
	table->elapsed = (struct spread){ 0 };
}

void count_table_set_interval(struct count_table *table, const reading_vector *readings,
			      u64 elapsed)
{
	SCOPED(free_scoped) reading_vector changes = { 0 };

	vector_foreach(now, readings) {
		u64 where = (u64)(u32)now->cpu << 32 | now->thread;
		u64 place = pair_map_get(&table->places_of_readings, now->event, where).number;

		if (!place) {
			vector_add(&table->previous, (struct reading){ 0 });
			pair_map_set(&table->places_of_readings, now->event, where,
				     place = table->previous.count);
		}
		struct reading *before = &table->previous.items[place - 1];
		vector_add(&changes, (struct reading){ now->event, now->thread, now->cpu,
						       now->value - before->value,
						       now->enabled - before->enabled,
						       now->running - before->running });
		*before = *now;
	}
	clear(table);
	count_table_add_run(table, &changes, elapsed);
}

void count_table_free(struct count_table *table)
{
	clear(table);
	vector_foreach(thread, &table->threads)
		free(thread->comm);
	vector_free(&table->threads);
	free(table->shown_as);
	table->shown_as = NULL;
	vector_free(&table->places);
	vector_free(&table->previous);
	pair_map_free(&table->places_of_readings);
}
