#include "count/sheet.h"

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

u32 sheet_shown_as(const struct sheet *sheet, u32 event)
{
	const struct selector *events = sheet->events->items, *own = &events[event];

	for (u32 i = 0; own->uncore && !own->metric_name && !sheet->unmerged && i < event; i++)
		if (events[i].uncore && events[i].origin == own->origin)
			return i;
	return event;
}

static void identify(const struct sheet *sheet, const struct reading *reading, int *ids)
{
	struct cpu_place place = topology_place(&sheet->places, reading->cpu);
	enum aggregation by = sheet->aggregation;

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

static struct sheet_row *row_for(struct sheet *sheet, const struct reading *reading)
{
	int ids[4] = { 0 };
	u64 key[2];

	identify(sheet, reading, ids);
	memcpy(key, ids, sizeof(key));

	struct sheet_row *row = pair_map_get(&sheet->rows_by_ids, key[0], key[1]).pointer;
	if (!row) {
		row = allocate(sizeof(*row) + sheet->events->count * sizeof(struct cell), 1);
		memcpy(row->ids, ids, sizeof(ids));
		pair_map_set_pointer(&sheet->rows_by_ids, key[0], key[1], row);
		vector_add(&sheet->rows, row);
	}
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const int *a = (*(struct sheet_row *const *)left)->ids,
		  *b = (*(struct sheet_row *const *)right)->ids;

	return COMPARE(a[0], b[0])	   ?:
		       COMPARE(a[1], b[1]) ?:
		       COMPARE(a[2], b[2]) ?:
					     COMPARE(a[3], b[3]);
}

/* A counter that had to share its hardware is scaled up to the time for which it was enabled. */
static void add_reading(struct sheet *sheet, const struct reading *reading, u32 shown_as)
{
	struct cell *cell = &row_for(sheet, reading)->cells[shown_as];
	bool shared = reading->running && reading->running < reading->enabled && !sheet->unscaled;

	cell->sum += shared ? floor((double)reading->value * (double)reading->enabled /
				    (double)reading->running) :
			      (double)reading->value;
	cell->enabled_sum += reading->enabled;
	cell->running_sum += reading->running;
	if (cell->value.count == 0 && shown_as == reading->event &&
	    (!cell->cpus || cell->last_cpu != reading->cpu))
		cell->cpus++;
	cell->last_cpu = reading->cpu;
}

void sheet_add_run(struct sheet *sheet, const reading_vector *readings, u64 elapsed)
{
	AUTO_FREE u32 *shown_as = NEW_ARRAY(u32, sheet->events->count);

	for (u32 event = 0; event < sheet->events->count; event++)
		shown_as[event] = sheet_shown_as(sheet, event);
	vector_foreach(reading, readings)
		add_reading(sheet, reading, shown_as[reading->event]);
	vector_foreach(row, &sheet->rows) {
		for (struct cell *cell = (*row)->cells; cell < (*row)->cells + sheet->events->count;
		     cell++) {
			spread_add(&cell->value, cell->sum);
			spread_add(&cell->enabled, (double)cell->enabled_sum);
			spread_add(&cell->running, (double)cell->running_sum);
			cell->sum = 0;
			cell->enabled_sum = cell->running_sum = 0;
		}
	}
	vector_sort(&sheet->rows, compare_rows);
	spread_add(&sheet->elapsed, (double)elapsed);
	vector_add(&sheet->run_times, elapsed);
}

static void clear(struct sheet *sheet)
{
	vector_free_all(&sheet->rows, free);
	pair_map_free(&sheet->rows_by_ids);
	vector_free(&sheet->run_times);
	sheet->elapsed = (struct spread){ 0 };
}

void sheet_set_interval(struct sheet *sheet, const reading_vector *readings, u64 elapsed)
{
	SCOPED(free_scoped) reading_vector changes = { 0 };

	vector_foreach(now, readings) {
		u64 where = (u64)(u32)now->cpu << 32 | now->thread;
		u64 place = pair_map_get(&sheet->places_of_readings, now->event, where).number;

		if (!place) {
			vector_add(&sheet->previous, (struct reading){ 0 });
			pair_map_set(&sheet->places_of_readings, now->event, where,
				     place = sheet->previous.count);
		}
		struct reading *before = &sheet->previous.items[place - 1];
		vector_add(&changes, (struct reading){ now->event, now->thread, now->cpu,
						       now->value - before->value,
						       now->enabled - before->enabled,
						       now->running - before->running });
		*before = *now;
	}
	clear(sheet);
	sheet_add_run(sheet, &changes, elapsed);
}

void sheet_free(struct sheet *sheet)
{
	clear(sheet);
	vector_foreach(thread, &sheet->threads)
		free(thread->comm);
	vector_free(&sheet->threads);
	vector_free(&sheet->places);
	vector_free(&sheet->previous);
	pair_map_free(&sheet->places_of_readings);
}
