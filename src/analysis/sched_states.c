#include "analysis/sched_states.h"

#include "base/text.h"

struct placed_task {
	struct task task;
	s32 cpu;
};

struct states {
	struct schedule schedule;
	span_visitor *visit;
	void *context;
	u64 time;
};

bool sched_states_are_recorded(const struct header *header)
{
	bool switches = false, wakes = false;

	vector_foreach(event, &header->events) {
		switches |= text_equal((*event)->name, "sched:sched_switch");
		wakes |= text_equal((*event)->name, "sched:sched_wakeup") ||
			 text_equal((*event)->name, "sched:sched_waking");
	}
	return switches && wakes;
}

static void enter(struct states *states, struct task *task, enum thread_state state)
{
	struct span span = span_begin(&task->thread.open, state, states->time);

	if (task->thread.tid && span_length(span))
		states->visit(states->context,
			      &(struct task_span){ task->pid, task->thread.tid,
						   schedule_name(&states->schedule, task),
						   (enum thread_state)span.kind, span.start,
						   span.end, ((struct placed_task *)task)->cpu });
}

static void visit_event(void *context, const struct sched_event *event)
{
	struct states *states = context;
	struct span *open = &event->task->thread.open;

	states->time = event->sample->time;
	if (event->kind == SCHED_SWITCH) {
		enter(states, event->task, event->state == 'R' ? STATE_WAITING : STATE_BLOCKED);
		/* These are the states of a task that has ended. */
		if (strchr("XZx", event->state))
			span_end(open, states->time);
		enter(states, event->next, STATE_RUNNING);
		((struct placed_task *)event->next)->cpu = event->sample->cpu;
	} else if (event->kind == SCHED_WAKE && (!open->start || open->kind == STATE_BLOCKED)) {
		enter(states, event->task, STATE_WAITING);
	}
}

struct error *sched_states_play(struct recording *recording, span_visitor *visit, void *context)
{
	struct states states = { { recording, sizeof(struct placed_task), visit_event, &states,
				   BIT(SCHED_RUNTIME) },
				 visit,
				 context };
	struct error *error = schedule_play(&states.schedule);

	vector_foreach(task, &states.schedule.tasks.threads)
		enter(&states, (struct task *)*task, STATE_RUNNING);
	schedule_free(&states.schedule);
	return error;
}
