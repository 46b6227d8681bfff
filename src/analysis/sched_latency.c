#include "analysis/sched_latency.h"

#include "base/text.h"

enum { BY_AVERAGE, BY_WORST, BY_SWITCHES, BY_RUNTIME, BY_ID, ORDER_COUNT };

static const char *const order_names[ORDER_COUNT] = { "avg", "max", "switch", "runtime", "pid" };

static void make_ready(struct latency_row *row, u64 time)
{
	row->seen = true;
	span_begin(&row->task.thread.open, STATE_WAITING, time);
}

static void add_delays(struct latency_row *row, u64 switches, u64 delay, struct span worst)
{
	row->switches += switches;
	row->delay += delay;
	if (span_length(worst) > span_length(row->worst))
		row->worst = worst;
}

static void switch_in(struct latency_row *row, u64 time, bool counts)
{
	if (!row->seen)
		make_ready(row, time);

	struct span wait = span_end(&row->task.thread.open, time);
	if (span_is_whole(wait) && counts)
		add_delays(row, 1, span_length(wait), wait);
}

static void visit(void *filter, const struct sched_event *event)
{
	struct latency_row *row = (struct latency_row *)event->task;
	u64 time = event->sample->time;

	if (event->kind == SCHED_SWITCH) {
		make_ready(row, time);
		if (event->state != 'R')
			span_end(&row->task.thread.open, time);
		switch_in((struct latency_row *)event->next, time,
			  filter_passes_moment(filter, event->sample));
	} else if (event->kind == SCHED_WAKE) {
		make_ready(row, time);
	} else if (event->kind == SCHED_RUNTIME) {
		row->seen = true;
		row->runtime +=
			filter_passes_moment(filter, event->sample) ? (u64)event->runtime : 0;
	}
}

static void merge(struct latency_row *into, const struct latency_row *other)
{
	into->task_count += other->task_count;
	into->runtime += other->runtime;
	add_delays(into, other->switches, other->delay, other->worst);
}

static int compare(const void *left, const void *right, void *context)
{
	const struct latency_row *rows[] = { *(struct latency_row *const *)left,
					     *(struct latency_row *const *)right };
	const int_vector *order = context;

	vector_foreach(key, order) {
		u64 values[2];

		for (size_t i = 0; i < 2; i++)
			values[i] =
				(u64[]){ rows[i]->delay / MAX(rows[i]->switches, 1),
					 span_length(rows[i]->worst), rows[i]->switches,
					 rows[i]->runtime, (u32)rows[i]->task.thread.tid }[*key];
		if (values[0] != values[1])
			return COMPARE(values[1], values[0]);
	}
	return COMPARE(rows[0]->task.thread.tid, rows[1]->task.thread.tid);
}

static struct error *parse_order(const char *list, int_vector *order)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	text_split(list, ", ", &names);
	vector_foreach(name, &names) {
		int key = 0;

		while (key < ORDER_COUNT && strcasecmp(*name, order_names[key]) != 0)
			key++;
		if (key == ORDER_COUNT)
			return error_usage(
				"'%s' is not a sort key. Use avg, max, switch, runtime or pid.",
				*name);
		vector_add(order, key);
	}
	return NULL;
}

static void make_rows(struct sched_latency *latency, bool by_thread)
{
	SCOPED(pair_map_free) struct pair_map by_name = { 0 };
	AUTO_VECTOR(struct latency_row *) rows = { 0 };

	vector_foreach(each, &latency->schedule.tasks.threads) {
		struct latency_row *own = (struct latency_row *)*each;
		u64 name = KEY(schedule_name(&latency->schedule, &own->task));
		struct latency_row *row =
			by_thread ? NULL : pair_map_get(&by_name, name, 0).pointer;

		if (!own->seen || !own->task.thread.tid)
			continue;
		own->task_count = 1;
		if (row)
			merge(row, own);
		else
			pair_map_set_pointer(&by_name, name, 0, vector_add(&rows, own));
	}
	vector_foreach(row, &rows)
		if ((*row)->switches)
			merge(&latency->total, vector_add(&latency->rows, *row));
}

struct error *sched_latency_read(struct sched_latency *latency, struct recording *recording,
				 const struct filter *filter, const char *sort, bool by_thread)
{
	SCOPED(free_scoped) int_vector order = { 0 };

	*latency = (struct sched_latency){ { recording, sizeof(struct latency_row), visit,
					     (void *)filter } };
	TRY(parse_order(sort ?: "avg,max,switch,runtime", &order));
	TRY(schedule_play(&latency->schedule));
	make_rows(latency, by_thread);
	if (latency->rows.count)
		qsort_r((void *)latency->rows.items, latency->rows.count,
			sizeof(struct latency_row *), compare, &order);
	return NULL;
}

void sched_latency_free(struct sched_latency *latency)
{
	schedule_free(&latency->schedule);
	vector_free(&latency->rows);
}
