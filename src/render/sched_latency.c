/* How long tasks waited for a CPU once they could run. */
#include "base/clock.h"
#include "base/text.h"
#include "render/sched_text.h"

enum { BY_AVERAGE, BY_WORST, BY_SWITCHES, BY_RUNTIME, BY_ID, ORDER_COUNT };

static const char *const order_names[ORDER_COUNT] = { "avg", "max", "switch", "runtime", "pid" };

struct waiter {
	struct task task;
	bool seen, ready;
	u64 ready_at;
	u64 runtime, switches, delay, worst, worst_end;
	u32 merged;
};

static void make_ready(struct waiter *task, u64 time)
{
	task->seen = task->ready = true;
	task->ready_at = time;
}

static void switch_in(struct waiter *task, u64 time, bool counts)
{
	if (!task->seen)
		make_ready(task, time);
	if (task->ready && task->ready_at <= time && counts) {
		task->switches++;
		task->delay += time - task->ready_at;
		if (time - task->ready_at > task->worst) {
			task->worst = time - task->ready_at;
			task->worst_end = time;
		}
	}
	task->ready = false;
}

static void visit(void *filter, const struct sched_event *event)
{
	struct waiter *task = (struct waiter *)event->task;
	u64 time = event->sample->time;

	if (event->kind == SCHED_SWITCH) {
		make_ready(task, time);
		task->ready = event->state == 'R';
		switch_in((struct waiter *)event->next, time,
			  filter_passes_moment(filter, event->sample));
	} else if (event->kind == SCHED_WAKE) {
		make_ready(task, time);
	} else if (event->kind == SCHED_RUNTIME) {
		task->seen = true;
		task->runtime +=
			filter_passes_moment(filter, event->sample) ? (u64)event->runtime : 0;
	}
}

static void merge(struct waiter *into, const struct waiter *other)
{
	into->merged++;
	into->runtime += other->runtime;
	into->switches += other->switches;
	into->delay += other->delay;
	if (other->worst > into->worst) {
		into->worst = other->worst;
		into->worst_end = other->worst_end;
	}
}

static int compare(const void *left, const void *right, void *context)
{
	const struct waiter *rows[] = { *(struct waiter *const *)left,
					*(struct waiter *const *)right };
	const int_vector *order = context;

	vector_foreach(key, order) {
		u64 values[2];

		for (size_t i = 0; i < 2; i++)
			values[i] = (u64[]){ rows[i]->delay / MAX(rows[i]->switches, 1),
					     rows[i]->worst, rows[i]->switches, rows[i]->runtime,
					     (u32)rows[i]->task.tid }[*key];
		if (values[0] != values[1])
			return COMPARE(values[1], values[0]);
	}
	return COMPARE(rows[0]->task.tid, rows[1]->task.tid);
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

static void print_row(struct output *out, const struct waiter *row)
{
	AUTO_FREE char *name = row->merged > 1 ?
				       format_text("%s:(%u)", row->task.name, row->merged) :
				       format_text("%s:%d", row->task.name, row->task.tid);
	u64 average = row->delay / row->switches;

	output_printf(out,
		      "  %-21s |%11.3f ms |%9llu | avg:%8.3f ms | max:%8.3f ms | max start: ", name,
		      (double)row->runtime / NS_PER_MS, row->switches, (double)average / NS_PER_MS,
		      (double)row->worst / NS_PER_MS);
	output_time(out, row->worst_end - row->worst, 5, false);
	output_text(out, " s | max end: ");
	output_time(out, row->worst_end, 5, false);
	output_text(out, " s\n");
}

static void print_rule(struct output *out, int length)
{
	output_char(out, ' ');
	output_repeat(out, '-', length);
	output_char(out, '\n');
}

struct error *sched_print_latency(struct output *out, struct recording *recording,
				  const struct sched_options *options)
{
	SCOPED(schedule_free)
	struct schedule schedule = { recording, sizeof(struct waiter), visit,
				     (void *)options->filter };
	SCOPED(pair_map_free) struct pair_map by_name = { 0 };
	SCOPED(free_scoped) int_vector order = { 0 };
	AUTO_VECTOR(struct waiter *) rows = { 0 };
	struct waiter total = { 0 };

	TRY(parse_order(options->sort ?: "avg,max,switch,runtime", &order));
	TRY(schedule_play(&schedule));
	vector_foreach(each, &schedule.tasks) {
		struct waiter *task = (struct waiter *)*each;
		u64 name = KEY(schedule_name(&schedule, *each));
		struct waiter *row =
			options->by_thread ? NULL : pair_map_get(&by_name, name, 0).pointer;

		if (!task->seen || !task->task.tid)
			continue;
		task->merged = 1;
		if (row)
			merge(row, task);
		else
			pair_map_set_pointer(&by_name, name, 0, vector_add(&rows, task));
	}
	if (rows.count)
		qsort_r((void *)rows.items, rows.count, sizeof(struct waiter *), compare, &order);
	output_char(out, '\n');
	print_rule(out, 139);
	output_printf(out, "  %-22s|   Runtime ms  | Switches | %-16s| %-16s| %-26s| %-23s|\n",
		      "Task", "Avg delay ms", "Max delay ms", "Max delay start", "Max delay end");
	print_rule(out, 139);
	vector_foreach(row, &rows) {
		if (!(*row)->switches)
			continue;
		print_row(out, *row);
		merge(&total, *row);
	}
	print_rule(out, 113);
	output_printf(out, "  %-22s|%11.3f ms |%9llu |\n",
		      "TOTAL:", (double)total.runtime / NS_PER_MS, total.switches);
	print_rule(out, 51);
	output_char(out, '\n');
	return NULL;
}
