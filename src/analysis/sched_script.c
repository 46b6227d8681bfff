#include "analysis/sched_script.h"

#include "analysis/sched_events.h"

/* Its open span is its turn on a CPU. */
struct actor {
	struct task task;
	u32 place; /* from 1, once it has a step */
	u64 asleep_since; /* or 0 */
};

struct script_reader {
	struct schedule schedule;
	struct sched_script *script;
};

static void add_step(struct script_reader *reader, struct actor *actor, struct sched_step step)
{
	struct sched_script *script = reader->script;

	if (!actor->place) {
		vector_add(&script->tasks, (struct scripted_task){ .tid = actor->task.thread.tid });
		actor->place = (u32)script->tasks.count;
	}

	struct scripted_task *task = vector_at(&script->tasks, actor->place - 1);
	const char *name = schedule_name(&reader->schedule, &actor->task);
	if (!task->name || strcmp(task->name, name) != 0) {
		free(task->name);
		task->name = copy_text(name);
	}
	vector_add(&task->steps, step);
	script->counts[step.kind]++;
}

static void add_run(struct script_reader *reader, struct actor *actor, u64 time)
{
	u64 length = span_length(span_end(&actor->task.thread.open, time));

	if (length)
		add_step(reader, actor, (struct sched_step){ STEP_RUN, .length = length });
}

/* A sleep and its wake-up are added together, so no thread waits for one that never comes. */
static void end_sleep(struct script_reader *reader, struct actor *sleeper, struct actor *waker,
		      u64 time)
{
	if (!sleeper->asleep_since)
		return;
	add_step(reader, sleeper,
		 (struct sched_step){ STEP_SLEEP,
				      .length = waker ? 0 :
							MAX(time, sleeper->asleep_since + 1) -
								sleeper->asleep_since });
	sleeper->asleep_since = 0;
	if (!waker)
		return;
	add_run(reader, waker, time);
	add_step(reader, waker, (struct sched_step){ STEP_WAKE, sleeper->place - 1 });
	span_begin(&waker->task.thread.open, 0, time);
}

static void visit(void *context, const struct sched_event *event)
{
	struct script_reader *reader = context;
	struct actor *actor = (struct actor *)event->task, *next = (struct actor *)event->next;
	u64 time = event->sample->time;
	s32 running = event->sample->tid;

	if (event->kind == SCHED_WAKE) {
		bool by_task = running > 0 && running != actor->task.thread.tid;

		end_sleep(reader, actor,
			  by_task ? (struct actor *)schedule_task(&reader->schedule, running) :
				    NULL,
			  time);
		return;
	}
	if (actor->task.thread.tid) {
		add_run(reader, actor, time);
		actor->asleep_since = strchr("RXZx", event->state) ? 0 : time;
	}
	if (next->task.thread.tid) {
		end_sleep(reader, next, NULL, time);
		span_begin(&next->task.thread.open, 0, time);
	}
}

struct error *sched_script_read(struct sched_script *script, struct recording *recording)
{
	struct script_reader reader = { { recording, sizeof(struct actor), visit, &reader,
					  BIT(SCHED_RUNTIME) | BIT(SCHED_MIGRATE) },
					script };
	struct error *error = schedule_play(&reader.schedule);

	schedule_free(&reader.schedule);
	return error;
}

void sched_script_free(struct sched_script *script)
{
	vector_foreach(task, &script->tasks) {
		free(task->name);
		vector_free(&task->steps);
	}
	vector_free(&script->tasks);
}
