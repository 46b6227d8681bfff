#include "analysis/sched_turns.h"

static bool is_chosen(const struct sched_turns *turns, const struct task *task)
{
	return filter_passes_thread(turns->filter, task->pid, task->thread.tid, "");
}

static void take_switch(struct sched_turns *turns, const struct sched_event *event, bool passes)
{
	while (turns->cpus.count < turns->schedule.cpu_count)
		vector_add(&turns->cpus, (struct cpu_turns){ 0 });

	struct cpu_turns *cpu = vector_at(&turns->cpus, event->sample->cpu);
	struct runner *runner = event->task->thread.tid ? (struct runner *)event->task : &cpu->idle;
	u64 time = event->sample->time;
	struct span ran = span_begin(&cpu->turn, STATE_RUNNING, time);
	u64 began = MIN(ran.start, time);
	struct turn turn = { span_length(span_end(&runner->task.thread.open, began)),
			     span_length(span_end(&runner->ready, began)), span_length(ran) };

	span_begin(&runner->task.thread.open, STATE_BLOCKED, time);
	if (!passes)
		return;
	turns->covered = (struct span){ turns->covered.start ?: time, time };
	if (!is_chosen(turns, event->task))
		return;
	spread_add(&runner->runs, turn.length);
	if (turns->visit_turn)
		turns->visit_turn(turns->context, event, &turn);
}

static __attribute__((flatten)) void visit(void *context, const struct sched_event *event)
{
	struct sched_turns *turns = context;
	struct runner *runner = (struct runner *)event->task;
	bool passes = filter_passes_moment(turns->filter, event->sample);

	if (event->kind == SCHED_SWITCH) {
		take_switch(turns, event, passes);
		return;
	}
	if (event->kind == SCHED_WAKE && !runner->ready.start)
		span_begin(&runner->ready, STATE_WAITING, event->sample->time);
	runner->migrations += passes && event->kind == SCHED_MIGRATE;
	if (passes && turns->visit_wake_or_move &&
	    (is_chosen(turns, schedule_task(&turns->schedule, event->sample->tid)) ||
	     is_chosen(turns, event->task)))
		turns->visit_wake_or_move(turns->context, event);
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE((*(struct paired_thread *const *)left)->tid,
		       (*(struct paired_thread *const *)right)->tid);
}

struct error *sched_turns_play(struct sched_turns *turns)
{
	turns->schedule.visit = visit;
	turns->schedule.context = turns;
	turns->schedule.unwanted = BIT(SCHED_RUNTIME);
	TRY(schedule_play(&turns->schedule));
	vector_sort(&turns->schedule.tasks.threads, compare_ids);
	vector_foreach(task, &turns->schedule.tasks.threads) {
		const struct spread *runs = &((const struct runner *)*task)->runs;

		turns->task_count += !!runs->count;
		turns->switches += runs->count;
		turns->runtime += runs->sum;
	}
	vector_foreach(cpu, &turns->cpus)
		turns->switches += cpu->idle.runs.count;
	return NULL;
}

void sched_turns_free(struct sched_turns *turns)
{
	schedule_free(&turns->schedule);
	vector_free(&turns->cpus);
}
