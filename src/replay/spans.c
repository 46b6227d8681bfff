#include "replay/spans.h"

#include "base/text.h"

struct spanned {
	struct task task;
	enum thread_state state;
	u64 since; /* 0 if its state is not known, or it has ended */
};

struct spans {
	struct schedule schedule;
	span_visitor *visit;
	void *context;
	u64 time;
};

bool spans_are_recorded(const struct header *header)
{
	bool switches = false, wakes = false;

	vector_foreach(event, &header->events) {
		switches |= text_equal((*event)->name, "sched:sched_switch");
		wakes |= text_equal((*event)->name, "sched:sched_wakeup") ||
			 text_equal((*event)->name, "sched:sched_waking");
	}
	return switches && wakes;
}

static void enter(struct spans *spans, struct task *task, enum thread_state state)
{
	struct spanned *own = (struct spanned *)task;

	if (task->tid && own->since && own->since < spans->time)
		spans->visit(spans->context,
			     &(struct task_span){ task, schedule_name(&spans->schedule, task),
						  own->state, own->since, spans->time });
	own->state = state;
	own->since = spans->time;
}

static void visit_event(void *context, const struct sched_event *event)
{
	struct spans *spans = context;
	struct spanned *task = (struct spanned *)event->task;

	spans->time = event->sample->time;
	if (event->kind == SCHED_SWITCH) {
		enter(spans, event->task, event->state == 'R' ? STATE_WAITING : STATE_BLOCKED);
		task->since = strchr("XZx", event->state) ? 0 : task->since;
		enter(spans, event->next, STATE_RUNNING);
	} else if (event->kind == SCHED_WAKE && (!task->since || task->state == STATE_BLOCKED)) {
		enter(spans, event->task, STATE_WAITING);
	}
}

struct error *spans_play(struct recording *recording, span_visitor *visit, void *context)
{
	struct spans spans = { { recording, sizeof(struct spanned), visit_event, &spans,
				 BIT(SCHED_RUNTIME) },
			       visit,
			       context };
	struct error *error = schedule_play(&spans.schedule);

	vector_foreach(task, &spans.schedule.tasks)
		enter(&spans, *task, STATE_RUNNING);
	schedule_free(&spans.schedule);
	return error;
}
