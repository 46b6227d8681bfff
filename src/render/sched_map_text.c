/* What runs on each CPU, with a line for each switch and two characters for each task. */
#include "base/clock.h"
#include "render/sched_text.h"

#define LETTERS 26

struct mapped {
	struct task task;
	char mark[3];
};

struct map {
	struct schedule schedule;
	struct output *out;
	const struct sched_options *options;
	VECTOR(const struct mapped *) running; /* by CPU */
	u32_vector active; /* the CPUs, in the order of their first switch */
	u32 marks_given;
};

static void print_cpu(const struct map *map, u32 cpu, u32 switching)
{
	const struct mapped *task = *vector_at(&map->running, cpu);

	if (!filter_passes_cpu(map->options->filter, (s32)cpu))
		return;
	output_char(map->out, cpu == switching ? '*' : ' ');
	output_bytes(map->out, task ? task->mark : "   ", sizeof(task->mark));
}

static __attribute__((flatten)) void visit(void *context, const struct sched_event *event)
{
	struct map *map = context;
	struct mapped *next = (struct mapped *)event->next;
	u32 cpu = (u32)event->sample->cpu;
	struct output *out = map->out;

	if (event->kind != SCHED_SWITCH || !filter_passes_cpu(map->options->filter, (s32)cpu))
		return;
	while (map->running.count < map->schedule.cpu_count)
		vector_add(&map->running, NULL);

	bool is_new = !*vector_at(&map->running, cpu);
	if (is_new)
		vector_add(&map->active, cpu);
	*vector_at(&map->running, cpu) = next;
	if (!next->mark[0]) {
		u32 number = next->task.thread.tid ? map->marks_given++ : 0;

		next->mark[0] = (char)(next->task.thread.tid ? 'A' + number % LETTERS : '.');
		next->mark[1] = (char)(next->task.thread.tid ? '0' + number / LETTERS % 10 : ' ');
		next->mark[2] = ' ';
		next->task.renamed = true;
	}
	output_text(out, "  ");
	for (u32 i = 0; i < (map->options->compact ? map->active.count : map->running.count); i++)
		print_cpu(map, map->options->compact ? *vector_at(&map->active, i) : i, cpu);
	output_text(out, "  ");
	output_time(out, event->sample->time, 5, false);
	output_text(out, " secs ");
	if (next->task.renamed)
		output_printf(out, "%.2s => %s:%d", next->mark,
			      schedule_name(&map->schedule, &next->task), next->task.thread.tid);
	next->task.renamed = false;
	if (map->options->compact && is_new)
		output_printf(out, " (CPU %u)", cpu);
	output_char(out, '\n');
}

struct error *sched_print_map(struct output *out, struct recording *recording,
			      const struct sched_options *options)
{
	struct map map = { { recording, sizeof(struct mapped), visit, &map, ~BIT(SCHED_SWITCH) },
			   out,
			   options };
	struct error *error = schedule_play(&map.schedule);

	schedule_free(&map.schedule);
	vector_free(&map.running);
	vector_free(&map.active);
	return error;
}
